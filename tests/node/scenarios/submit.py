"""gres submit, logs and wait."""

import json

from harness import expect, in_mode, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._leases import await_no_lease, gres, leases, refused, reserve, submit

MODE = "none"


def history(node, user, run):
    listed = json.loads(node.root(f"journalctl --sync; as-user {user} gres history --json"))
    return next(grant for grant in listed["grants"][::-1] if grant["id"] == run)


def test_a_run_starts_after_its_user_has_left(node):
    held = reserve(node, "bob", "-G tesla:1")
    script = 'probe; pwd; echo "$SECRET|$1|$2"; ulimit -Sn; id -Gn; setsid sleep 999 & exit 3'
    run = node.login("alice", f"mkdir -p 'a b' && cd 'a b' && ulimit -Sn 777 && SECRET=hunter2 "
                              f"gres submit -G tesla:1 sh -c '{script}' sh '' 'x y'").strip()
    node.wait_until("! loginctl list-sessions | grep alice")
    expect.contains(gres(node, "alice", "logs").err, f"run {run} waits for", "held by bob")
    node.root("grep -rq hunter2 /var/lib/gres && "
              "! as-user bob grep -rqs hunter2 /{var/lib,run}/gres")

    node.root(f"gres release {held}")
    waited = gres(node, "alice", f"wait {run}")
    expect.equal(waited.status, 3, "the status of gres wait")
    output = gres(node, "alice", f"logs {run}").out
    view = View.of(output).expect(TESLA, {4, 5})
    expect.equal((view.unit, view.env["GRES_GRANT"]), (f"gres-submit-{run}.service", run))
    expect.contains(output, "/home/alice/a b\n", "hunter2||x y\n777\n", "video")
    expect.equal((leases(node), node.try_root("pgrep -u alice sleep").out), ({}, ""), "the rest")
    expect.equal(history(node, "alice", run)["status"], 3, "the status in the history")

    refused(node, "bob", f"logs {run}", 1, "no submitted run")
    log = f"/home/alice/.local/state/gres/gpu001-{run}.log"
    expect.equal(node.root(f"stat -c '%U %a' {log}"), "alice 600\n", "the log")
    node.root("! as-user bob grep -rqs hunter2 /{var/lib,run}/gres")


def test_signals_and_the_log_of_a_run_that_is_stopped(node):
    node.policy("KillGrace=5m")
    script = ("trap 'echo USR1' USR1; trap 'echo HUP' HUP; trap 'echo TERM; sleep 2; echo saved; "
              "exit 0' TERM; exec 3</dev/nvidia2; echo begun; while :; do sleep 1; done 2>&-")
    run = submit(node, "alice", f"-G tesla:1 -t 16s --signal=USR1@6 -o {SCRATCH}/%j.out", script)
    followed = gres(node, "alice", f"logs -f {run}")
    expect.equal([line for line in followed.out.splitlines() if not line.startswith("gres: ")],
                 ["begun", "USR1", "TERM", "saved"], "what the command got")
    expect.contains(node.root(f"cat {SCRATCH}/{run}.out"), f"stopping run {run}: its time is up")
    expect.contains(followed.err, "its time is up")
    expect.equal(gres(node, "alice", "wait").status, 0, "the status of a run that saved")


def test_runs_that_fail(node):
    node.root(f"ln -s /etc/shadow {SCRATCH}/later; mkdir -m 777 {SCRATCH}/open; "
              f"install -o bob -m 666 /dev/null {SCRATCH}/open/bobs")
    refused(node, "alice", f"submit -G1 -o {SCRATCH}/later true", 125, "cannot write the log")
    refused(node, "alice", "submit -G9 true", 125, "can never be met")
    refused(node, "alice", "submit -G1 --signal=USR1@5m true", 125, "--time")
    refused(node, "alice", "submit --mem=100G true", 125, "can never be had")
    refused(node, "alice", "run --mem=1K true", 125, "4M")
    runs = {node.root("as-user alice gres submit -G1 sh -c no-such").strip(): (127, "status 127"),
            submit(node, "alice", "-G1 --mem=20M", "exec tail /dev/zero"): (137, "out of memory")}
    for run, (status, words) in runs.items():
        refused(node, "alice", f"wait {run}", status, words)

    run = submit(node, "alice", f"-G1 -o {SCRATCH}/open/bobs", "probe")
    node.wait_until("as-user alice gres status | grep -q \"another user's file\"")
    expect.equal(node.root(f"cat {SCRATCH}/open/bobs"), "", "bob's file")
    node.root(f"rm {SCRATCH}/open/bobs")
    expect.equal(gres(node, "alice", f"wait {run}").status, 0, "once the log can be written")


def test_turns_and_releasing_many(node):
    node.policy("Queue=fair", "KillGrace=1s")
    node.root("rm -f /run/gres/turns/*")  # what earlier scenarios used would decide who is first
    held = reserve(node, "carol", "-G tesla:1")
    sweep = [submit(node, "alice", "-G tesla:1", "echo up; exec sleep 999") for _ in range(4)]
    bobs = submit(node, "bob", "-G tesla:1", "probe; exec sleep 999")
    expect.equal([entry["id"] for entry in node.status()["queue"]], [sweep[0], bobs, *sweep[1:]])

    node.root(f"gres release {held}")
    node.wait_until(f"as-user alice gres logs {sweep[0]} | grep -q up")
    some = gres(node, "alice", f"release {sweep[0]} {bobs} {sweep[1]}")
    expect.equal((some.status, some.out), (1, f"released {sweep[0]}\nreleased {sweep[1]}\n"))
    node.wait_until("as-user bob gres logs | grep -q probe")
    View.of(gres(node, "bob", "logs").out).expect(TESLA)
    refused(node, "alice", "release --user bob --reason=mine", 1, "only root")
    node.root("as-user alice gres release --all; gres release --user bob --reason='the fan'")
    expect.equal((leases(node), node.status()["queue"]), ({}, []), "what is left")
    expect.contains(gres(node, "bob", "logs").out, "released by root: the fan")
    refused(node, "alice", f"wait {sweep[3]}", 125, "never started")
    expect.equal(history(node, "alice", sweep[3])["reason"], "released by its user")


@long
def test_a_run_outlasts_gresd(node):
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    run = submit(node, "alice", "-G a100:1", f"probe; await 99 '[ -e {SCRATCH}/go ]'; exit 7")
    node.wait_until("as-user alice gres logs | grep -q probe")
    View.of(gres(node, "alice", "logs").out).expect(GPUS[0])
    node.root(f"systemctl mask --runtime --now gresd; touch {SCRATCH}/go; "
              "await 40 '! pgrep -u alice -x sh'; systemctl unmask --runtime gresd; "
              "systemctl start gresd")
    expect.equal(gres(node, "alice", f"wait {run}").status, 7)
    await_no_lease(node)


@long
def test_a_run_that_cannot_start_waits_on(node):
    drop_in = "/run/systemd/system/gres-submit-.service.d"
    node.write(f"{drop_in}/fail.conf", "[Service]\nExecStartPre=/bin/false\n")
    node.root("systemctl daemon-reload")
    runs = [submit(node, "alice", "-G tesla:1", "probe") for _ in range(2)]
    node.wait_until("gres status | grep -q 'could not be started'")
    expect.equal([entry["id"] for entry in node.status()["queue"]], runs, "the queue")
    node.root(f"rm {drop_in}/fail.conf; systemctl daemon-reload")
    expect.equal(gres(node, "alice", f"wait {' '.join(runs)}").status, 0)
    View.of(gres(node, "alice", f"logs {runs[0]}").out).expect(TESLA)


@in_mode("slurm")
def test_under_slurm(node):
    refused(node, "alice", "submit -G1 true", 125, "sbatch")
