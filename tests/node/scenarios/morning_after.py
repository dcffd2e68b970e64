"""What a user sees of earlier runs: gres show, the commands in status and history, and --failed."""

import csv
import json

from harness import expect, long
from harness.layout import SCRATCH

from ._driver import STATE, load_driver, set_facts
from ._leases import Command, await_no_lease, gres, refused, reserve, submit
from ._shares import CONTEXT, load_cards
from ._store import DATABASE, await_stored, sql

MODE = "none"
LAST = True
MIB = 1 << 20
GO = f"{SCRATCH}/go"
UNTIL_GO = f"until [ -e {GO} ]; do sleep 1; done"


def report(node, user, arguments):
    return json.loads(node.root(f"as-user {user} gres {arguments} --json"))


def history(node, user, options=""):
    return {entry["id"]: entry for entry in report(node, user, f"history {options}")["grants"]}


def commands_in_status(node, user):
    status = report(node, user, "status")
    return {entry["id"]: entry["command"] for entry in status["grants"] + status["queue"]}


def await_figure(node, run, key):
    node.wait_until(f"grep -q ' {key}=' /run/gres/users/*/grant.{run}")


@long
def test_figures(node):
    load_cards(node, load_0=80, load_1=40, load_2=30)
    # The memory is spread over processes, and the file adds only to the page cache.
    whole = submit(node, "alice", "-G a100:2",
                   f"head -c 150M /dev/zero >cached; a=$(fill 40); b=$(fill 40); "
                   f"c=$(gpu_work -m 700 0); d=$(gpu_work -m 200 1); {UNTIL_GO}; "
                   f"kill -9 $a $b $c $d; rm cached; until [ -e {GO}.2 ]; do sleep 1; done")
    shares = {size: submit(node, "bob", "-G tesla:1 --gpu-mem=4G",
                           f"p=$(gpu_work -m {size} 0); {UNTIL_GO}; kill -9 $p")
              for size in (100, 900)}
    for run, size in [(whole, 700), *((run, size) for size, run in shares.items())]:
        await_figure(node, run, f"PeakGpuMemory={(size + CONTEXT) * MIB} LoadSum")
    running = report(node, "alice", f"show {whole}")
    expect.equal((running["state"], running["mean_load"]), ("running", 60))

    set_facts(node, load_0=0, load_1=0)
    node.root(f"touch {GO}")
    expect.eventually(lambda: report(node, "alice", f"show {whole}")["mean_load"] < 60, "a fall")
    node.root(f"touch {GO}.2; as-user alice gres wait {whole}")
    ended = report(node, "alice", f"show {whole}")
    assert 80 * MIB <= ended["peak_memory"] < 130 * MIB and 0 < ended["mean_load"] < 60, ended
    expect.contains(gres(node, "alice", "show").out, "succeeded", "Peak GPU memory  1000M")
    expect.equal([run["peak_gpu_memory"] for run in
                  report(node, "bob", "show " + " ".join(shares.values()))],
                 [(size + CONTEXT) * MIB for size in shares], "the peaks of the shares")


@long
def test_a_silent_driver_gives_no_figure(node):
    load_driver(node, load_2=50)
    set_facts(node, hang="")
    run = submit(node, "alice", "-G tesla:1", UNTIL_GO)
    await_figure(node, run, "PeakMemory")
    node.root(f"touch {GO}; as-user alice gres wait {run}; rm {STATE}/hang")
    shown = report(node, "alice", f"show {run}")
    expect.equal((shown["state"], shown["peak_gpu_memory"], shown["mean_load"]),
                 ("succeeded", None, None))


@long
def test_runs_in_a_reservation(node):
    load_driver(node, load_0=10, load_1=10)
    since = f"--since @{node.root('sleep 1; date +%s').strip()}"
    held = reserve(node, "alice", "-G a100:1")
    other = Command(node, "alice", f"-j {held}", "exec gpu_work -f -m 2000 0")
    other.says(f"^{other.pid}$")
    run = submit(node, "alice", f"-j {held}", f"p=$(gpu_work -m 100 0); {UNTIL_GO}; kill -9 $p")
    await_figure(node, run, "PeakGpuMemory")
    table = gres(node, "alice", "status").out
    expect.contains(table, f"{run} in {held}")
    assert "\nnone" not in table, table
    refused(node, "alice", f"show {held}", 1, "is a reservation of alice", "gres status")

    node.root(f"touch {GO}; as-user alice gres wait {run}")
    expect.equal(report(node, "alice", f"show {run}")["peak_gpu_memory"], (100 + CONTEXT) * MIB)
    expect.equal(history(node, "alice")[run]["gres"], f"in {held}")
    totals = csv.DictReader(node.root(f"gres report --csv {since}").splitlines())
    expect.equal([total["grants"] for total in totals], ["1"], "the grants that count")


@long
def test_the_end_of_a_failed_log(node):
    run = submit(node, "alice", "-G1", r"seq 30; printf '1%%\r99%%\r\n\033[31mboom\a\n'; exit 3")
    fine = submit(node, "alice", "-G1", "echo fine")
    gres(node, "alice", f"wait {run} {fine}")
    failed, succeeded = report(node, "alice", f"show {run}-{fine}")
    last = f"gres: run {run}: its command exited with status 3"
    expect.equal(failed["log_tail"], [*map(str, range(24, 31)), "99%", "boom?", last])
    expect.equal((failed["state"], failed["status"], succeeded["log_tail"]), ("failed", 3, None))
    for user in ("alice", "root"):
        assert gres(node, user, f"show {run}").out.endswith(f"  99%\n  boom?\n  {last}\n")
    expect.equal([line.split()[:3] for line in
                  gres(node, "alice", f"show {run} {fine}").out.splitlines()[1:]],
                 [[run, "failed", "3"], [fine, "succeeded", "0"]], "the table")

    log, secret = failed["log"], f"{SCRATCH}/secret"
    node.root(f"install -m 600 /dev/stdin {secret}", stdin="of root alone")
    for replace in (f"as-user alice ln -s {secret}", f"cp {secret}", "as-user alice mkfifo"):
        node.root(f"rm {log}; {replace} {log}")
        shown = gres(node, "root", f"show {run}")
        expect.contains(shown.out, "not a regular file of the run's user")
        assert "of root alone" not in shown.out and shown.status == 0, shown
    node.root(f"rm {log}")


@long
def test_commands_are_private(node):
    live = Command(node, "alice", "--gres=tape:1", "exec sleep infinity # hush")
    interactive = live.started().env["GRES_GRANT"]
    first, second, third = submit(node, "alice", "-G tesla:1 --array=0-2",
                                  f"[ $GRES_ARRAY_INDEX = 0 ] && exit 1; {UNTIL_GO} # hush").split()
    own = submit(node, "bob", "--gres=tape:1", UNTIL_GO)
    gres(node, "alice", f"wait {first}")
    await_figure(node, second, "PeakMemory")

    for user, sees in (("alice", True), ("root", True), ("bob", False)):
        commands = commands_in_status(node, user)
        expect.equal(["hush" in (commands[run] or "") for run in (interactive, second, third)],
                     [sees] * 3, f"the commands that {user} sees")
        expect.equal(commands[own] is None, user == "alice", f"bob's command for {user}")
        array, = report(node, user, "status")["arrays"]
        expect.equal([array[key] for key in ("name", "running", "waiting", "failed")],
                     [f"{first}-{third}", 1, 1, 1 if sees else None], f"the array for {user}")
        for command in ("status", "history", "history --csv", f"show {first}", f"show {third}"):
            expect.equal("hush" in gres(node, user, command).out, sees, f"{user}'s {command}")
    expect.contains(gres(node, "alice", "status").out, "1 running, 1 waiting, 1 failed; the next",
                    f"{third}  waiting  sh -c")
    waiter = Command(node, "alice", "-G tesla:1", "echo patient").waits()
    expect.equal(["patient" in gres(node, user, "status").out for user in ("alice", "bob")],
                 [True, False], "who sees the command of a gres run that waits")
    waiter.kill()

    def expect_no_leak():
        expect.equal(node.try_root("as-user bob grep -rls hush /run/gres /var/lib/gres; "
                                   "{ journalctl --sync; journalctl -b -o export; gres metrics; } "
                                   "| grep -a hush").out, "", "where the command can be read")
        expect.contains(node.root("grep -rls hush /run/gres"), "/run/gres/")

    expect_no_leak()
    # The end of the lease waits in the outbox while another program has the store.
    node.defer("systemctl stop locker; true")
    node.root(f"systemd-run -qu locker sqlite3 -cmd '.timeout 20000' {DATABASE} 'BEGIN EXCLUSIVE' "
              f"'.shell touch {SCRATCH}/locked; sleep 999'; await 30 '[ -e {SCRATCH}/locked ]'")
    commands = commands_in_status(node, "alice")
    expect.equal([commands[run] is None for run in (interactive, second)], [False, True])
    live.kill()
    await_no_lease(node, interactive)
    expect_no_leak()
    node.root(f"systemctl stop locker; touch {GO}; as-user alice gres wait {third}")
    await_stored(node)
    expect.contains(history(node, "alice")[interactive]["command"], "hush")
    expect.equal(node.try_root("grep -rls hush /run/gres").out, "", "what the lease has left")


@long
def test_after_a_reboot(node):
    node.root("sync")
    failed = submit(node, "alice", "-G1", "fill 30 >/dev/null; sleep 5; echo boom; exit 3")
    orphan = submit(node, "alice", f"-G1 --after={failed}", "echo never")
    fine = submit(node, "alice", "-G1", "true")
    released = submit(node, "alice", "-G1", "sleep 999")
    node.root(f"as-user alice gres release {released}")
    gres(node, "alice", f"wait {failed} {orphan} {fine}")
    cut = submit(node, "alice", "-G tesla:1", "exec sleep 999")
    held = submit(node, "alice", "-G tesla:1", "echo later")
    node.root(f"as-user alice gres hold {held}")
    interactive = Command(node, "alice", "--gres=tape:1").started().env["GRES_GRANT"]
    expect.eventually(lambda: sql(node, f"SELECT command FROM live WHERE id = '{interactive}'"),
                      "the command in the store")
    before = report(node, "alice", f"show {failed}")
    assert before["peak_memory"] >= 30 * MIB and before["log_tail"][0] == "boom", before

    node.reboot()
    expect.equal(report(node, "alice", f"show {failed}"), before)
    wrong = history(node, "alice", f"--failed --since @{before['submitted']}")
    expect.equal({run: entry["command"] for run, entry in wrong.items() if int(run[1:]) >=
                  int(failed[1:])},
                 {failed: before["command"], orphan: "sh -c 'echo never'",
                  cut: "sh -c 'exec sleep 999'"}, "the runs that went wrong")
    expect.contains(history(node, "alice")[interactive]["command"], "sleep infinity")
    node.wait_until(f"[ -e /run/gres/queue/{held} ]")
    expect.equal(commands_in_status(node, "alice"), {held: "sh -c 'echo later'"})
    shown = report(node, "alice", "show")
    expect.equal((shown["state"], shown["waits_for"]), ("held", f"gres unhold {held}"))
    again = node.root(f"as-user alice gres retry {failed}").strip()
    expect.equal(report(node, "alice", f"show {again}")["retry_of"], failed)
    expect.equal(report(node, "alice", f"show {failed}")["retried_as"], again)
