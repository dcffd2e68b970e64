"""What gres says at once about a researcher's slips, and what the shells complete."""

import json
import re
import shlex

from harness import expect, long
from harness.image import TREE
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._leases import await_no_lease, gres, leases, refused, reserve, submit

MODE = "none"
WORK = f"{SCRATCH}/work"


def make_work(node):
    node.root(f"install -d -o alice {WORK}")


def put(node, name, data, mode="644"):
    escaped = "".join(f"\\x{byte:02x}" for byte in data)
    node.root(f"printf '{escaped}' | install -m {mode} /dev/stdin {WORK}/{name}")


def queued(node):
    return [entry["id"] for entry in node.status()["queue"]]


@long
def test_a_program_that_cannot_start_is_refused_at_once(node):
    make_work(node)
    put(node, "train.py", b"#!/usr/bin/env python3\n")
    put(node, "windows", b"#!/bin/sh\r\nprobe\r\n", "755")
    put(node, "moved", b"#!/old/venv/bin/python\n", "755")
    submit(node, "bob", "-G1", "exec sleep 999")
    for program, *words in [("'echo hi > out'", "sh -c"), ("pyhton", "not in PATH"),
                            (WORK, "a directory"), (f"{WORK}/train.py", "chmod +x"),
                            (f"{WORK}/windows", "carriage return"),
                            (f"{WORK}/moved", "/old/venv/bin/python"),
                            (f"{WORK}/train", "does not exist", "--after")]:
        refused(node, "alice", f"submit -G1 {program}", 125, *words)
    expect.equal((queued(node), len(leases(node))), ([], 1), "what was accepted")


@long
def test_a_program_that_an_earlier_run_builds(node):
    make_work(node)
    held = reserve(node, "bob", "-G tesla:1")
    build = submit(node, "alice", "-G tesla:1",
                   f"until [ -e {WORK}/go ]; do sleep 1; done; cp $(command -v probe) {WORK}/built")

    def accepted(options, program):
        result = node.try_root(f"as-user alice sh -c 'PATH=$PATH:{WORK} "
                               f"gres submit -G tesla:1 {options} {program}'")
        expect.equal(result.status, 0, f"the exit status, with {result.text}")
        expect.contains(result.err, "warning", program)
        return result.out.strip()

    node.root(f"gres release {held}")
    node.wait_until(f"! test -e /run/gres/queue/{build}")
    runs = [accepted("", f"{WORK}/built"), accepted(f"--after={build}", "built")]
    refused(node, "alice", f"submit -G1 --after={build} 'built > out'", 125, "sh -c")
    node.root(f"touch {WORK}/go")
    for run in runs:
        View.of(gres(node, "alice", f"logs -f {run}").out).expect(TESLA)


@long
def test_a_file_of_commands_however_it_was_saved(node):
    make_work(node)
    text = "# it's a sweep\necho \"é  $GRES_ARRAY_INDEX\" \\\n  end\n\nprobe\n"
    plain, windows = text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")
    saved = [plain.rstrip(), windows + b"\x1a", plain.replace(b"\n", b" \t\r")]
    sweeps = []
    for data in saved:
        put(node, "runs", data)
        sweeps.append(node.root(f"as-user alice gres submit -G tesla:1 --file={WORK}/runs"))
    sweeps.append(node.root(f"cat {WORK}/runs | as-user alice gres submit -G tesla:1 --file=-"))
    node.root("as-user alice gres wait --all")
    for first, second in map(str.split, sweeps):
        expect.contains(gres(node, "alice", f"logs {first}").out.splitlines(), "é  2 end")
        View.of(gres(node, "alice", f"logs {second}").out).expect(TESLA)

    reserve(node, "bob", "-G tesla:1")
    for data, *words in [(text.encode("utf-16"), "runs: ", "UTF-16"),
                         (plain + b"echo it's\n", "runs:6: ", "not closed"),
                         (plain + "echo\u00a0a\n".encode(), "runs:6: ", "no-break space"),
                         (b"# nothing\n", "no command")]:
        put(node, "runs", data)
        refused(node, "alice", f"submit -G tesla:1 --file={WORK}/runs", 125, *words)
    refused(node, "alice", "submit -G tesla:1 --array=0-3,2 true", 125, "index 2 is there twice")
    expect.equal(queued(node), [], "what was queued")


@long
def test_times_and_words(node):
    node.policy("MaxTime=1w")
    for limit, seconds in [("1.5h", 5400), ("0.5d", 43200), ("1w", 604800), ("8:00", 480)]:
        result = gres(node, "alice", f"reserve -G1 -t {limit}")
        lease = leases(node)[result.out.strip()]
        expect.equal((lease["end"] - lease["start"], "8 minutes" in result.err),
                     (seconds, limit == "8:00"), f"the limit of {limit}, and whether it is said")
    expect.contains(gres(node, "alice", f"extend {lease['id']} 1:30").err, "write 1:30:00")
    refused(node, "alice", "reserve -G1 -t 1.1w", 1, "MaxTime")

    for word, meant in [("stauts", "status"), ("queue", "status"), ("cancel", "release"),
                        ("kill", "release"), ("sbatch", "submit"), ("restart", "retry")]:
        refused(node, "alice", f"{word} {lease['id']}", 2, f"gres {meant}?")
    expect.contains(leases(node), lease["id"])


@long
def test_a_variable_that_hides_a_gpu(node):
    reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")

    def hidden():
        return json.loads(shell.run("gres info --json"))["hidden"]

    expect.equal(hidden(), [], "what the login's own variables hide")
    shell.run("export CUDA_VISIBLE_DEVICES=2")
    shell.probe().expect(TESLA)
    found, = hidden()
    expect.equal((found["variable"], found["value"], found["gpus"]),
                 ("CUDA_VISIBLE_DEVICES", "2", "2"))
    expect.contains(shell.run("gres info"), "gpu 2, by CUDA_VISIBLE_DEVICES=2", found["fix"])
    shell.run(found["fix"])
    expect.equal(hidden(), [], "what is hidden after the fix")

    # The later GPU has the lower index, so the shell's 0 now names that one.
    reserve(node, "alice", "--index=0")
    shell.probe().expect(TESLA | GPUS[0])
    found, = hidden()
    expect.equal(found["gpus"], "2", "what the old number hides")
    shell.run(found["fix"])
    expect.equal(hidden(), [], "what is hidden after the fix")


@long
def test_the_policy_of_a_research_group(node):
    page = (TREE / "docs/policy.md").read_text()
    policy = re.search(r"## A research group\n.*?```\n(.*?)```", page, re.S)[1]
    node.defer("groupdel deadline")
    node.root("groupadd deadline")

    def findings():
        found = json.loads(gres(node, "root", "check --json").out)["findings"]
        return {finding["code"] for finding in found if finding["severity"] != "note"}

    before = findings()
    node.policy(*policy.replace("Scheduler=none\n", "").splitlines())
    expect.equal(findings() - before, set(), "what gres check has against the policy")

    refused(node, "carol", "reserve -G2", 1, "MaxGRES")
    refused(node, "carol", "reserve -G1 -t 2d", 1, "MaxTime")
    first, second = (submit(node, "carol", "-G a100:1", "probe; exec sleep 999") for _ in "12")
    node.wait_until(f"as-user carol gres logs {first} | grep -q probe")
    lease = leases(node)[first]
    expect.equal((queued(node), lease["end"] - lease["start"]), ([second], 12 * 3600))
    node.root("gpasswd -a carol deadline")
    node.wait_until(f"as-user carol gres logs {second} | grep -q probe", seconds=90)
    View.of(gres(node, "carol", f"logs {second}").out).expect(GPUS[1])
    node.root("gpasswd -d carol deadline")
    refused(node, "carol", "reserve -G2", 1, "MaxGRES")
    expect.equal(set(leases(node)), {first, second}, "the leases")


def completions(node, user, *lines):
    script = (". /usr/share/bash-completion/completions/gres; for COMP_LINE; do "
              "COMP_POINT=${#COMP_LINE} COMP_WORDBREAKS==; _gres gres; echo ${COMPREPLY[*]}; done")
    result = node.try_root(shlex.join(["as-user", user, "bash", "-c", script, "-", *lines]))
    expect.equal(result.err, "", "what completing printed")
    return {line: set(offers.split()) for line, offers in zip(lines, result.out.split("\n"))}


@long
def test_each_command_completes_the_ids_that_it_takes(node):
    reservation = reserve(node, "alice", "-G tesla:1")
    before = completions(node, "alice", "gres retry ")["gres retry "]
    failed = submit(node, "alice", "-G a100:1", "exit 3")
    await_no_lease(node, failed)
    node.root("as-user alice gres run -G a100:1 true")
    good = submit(node, "alice", "-G a100:1", "true")
    node.root(f"as-user alice gres wait {good}")
    running = submit(node, "alice", "-G a100:1", "exec sleep 999")
    bobs = submit(node, "bob", "-G tesla:1", "true")
    first, second, held = node.root("as-user alice gres submit -G tesla:1 --array=0-2 true").split()
    node.root(f"as-user alice gres hold {held}")
    node.wait_until(f"! test -e /run/gres/queue/{running}")

    array, ended = f"{first}-{held}", before | {failed, good}
    waiting = {first, second, held, array}
    unended = waiting | {running}
    offers = {"gres hold ": waiting - {held}, "gres unhold ": {held, array}, "gres top ": waiting,
              "gres wait ": unended, "gres release ": unended | {reservation},
              "gres release --waiting ": waiting, "gres submit -j ": {reservation},
              "gres submit -G1 --after=": unended, "gres submit --after-any ": unended,
              f"gres submit --after={first},{running}": {f"{first},{running}"},
              f"gres top {first}-": {f"{first}-{second}", array},
              "gres retry ": ended, "gres show ": unended | ended, "gres logs -f ": unended | ended}
    expect.equal(completions(node, "alice", *offers), offers, "the offers")
    line = "gres retry --failed "
    expect.equal(completions(node, "alice", line)[line] - before, {failed}, "the failed runs")
    expect.equal(completions(node, "root", "gres top "), {"gres top ": waiting | {bobs}})

    many = node.root("as-user dave gres submit -G tesla:1 --array=1-10000 true").split()
    node.defer("as-user dave gres release --all >/dev/null")
    expect.equal(len(completions(node, "dave", "gres hold ")["gres hold "]), len(many) + 1)

    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    expect.equal(completions(node, "alice", "gres show ", "gres retry "),
                 {"gres show ": unended, "gres retry ": set()}, "the offers without gresd")
