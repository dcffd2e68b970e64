"""What outlasts a reboot, and a crash at each write to the disk."""

from harness import expect, long
from harness.layout import TESLA
from harness.view import View

from ._leases import gres, leases, refused, reserve, submit
from ._store import sql

MODE = "none"
LAST = True


@long
def test_a_reboot_without_warning(node):
    node.root("sync")
    kept = reserve(node, "bob", "-G a100:2 -t 8h --note=thesis")
    end = leases(node)[kept]["end"]
    killed = submit(node, "alice", "-G tesla:1", "echo up; exec sleep 999")
    waiting = submit(node, "alice", "-G tesla:1", "probe")
    node.wait_until(f"as-user alice gres logs {killed} | grep -q up")
    last = reserve(node, "carol", "--gres=tape:1")
    node.root(f"gres release {last}")

    node.reboot(sync=False)
    expect.equal(gres(node, "alice", f"wait {waiting}").status, 0, "the run that waited")
    View.of(gres(node, "alice", f"logs {waiting}").out).expect(TESLA)
    refused(node, "alice", f"wait {killed}", 125, "the node went down")
    expect.contains(gres(node, "alice", "history").out, "the node went down")
    expect.equal({name: (lease["end"], lease["note"]) for name, lease in leases(node).items()},
                 {kept: (end, "thesis")}, "the leases")
    refused(node, "carol", "run -I -G a100:1 probe", 125, "bob")
    assert int(reserve(node, "carol", "--gres=tape:1")[1:]) > int(last[1:]), "an id came again"


@long
def test_a_shutdown_keeps_the_status_of_a_run_that_saves(node):
    run = submit(node, "alice", "-G tesla:1", "trap 'exit 3' TERM; echo up; sleep 999 & wait")
    node.wait_until(f"as-user alice gres logs {run} | grep -q up")
    boot = node.root("cat /proc/sys/kernel/random/boot_id")
    node.try_root("systemctl reboot")

    def has_booted():
        node.machine.disconnect()
        node.machine.await_ssh()
        return node.try_root("cat /proc/sys/kernel/random/boot_id").out not in ("", boot)

    expect.eventually(has_booted, "the node is back", 300)
    refused(node, "alice", f"wait {run}", 3, "shutdown")


# What a power cut leaves is the disk as it is at that step, and nothing of /run or of any process.
CUT = ("systemctl kill -s KILL 'gres-submit-*'; systemctl stop gresd 'gres-submit-*'; "
       "rm -rf /run/gres; systemctl reset-failed; systemctl start gresd")


@long
def test_a_cut_at_each_step_of_a_run(node):
    submit(node, "alice", "--gres=tape:1", "true")
    node.root("as-user alice gres wait")
    for step in range(1, 60):
        marks = f"/tmp/scratch/ran.{step}"
        outcome = node.root(f"kill_at_step --disk {step} as-user alice gres submit -G tesla:1 "
                            f"sh -c 'echo >>{marks}' 2>&1; {CUT}")
        waited = gres(node, "alice", "wait")
        runs = len(node.try_root(f"cat {marks}").out)
        assert runs == 1 or (runs == 0 and waited.status != 0), (step, outcome, runs, waited)
        expect.equal((leases(node), sql(node, "SELECT id FROM runs WHERE state != 'ended'")),
                     ({}, ""), "what is left")
        if "killed" not in outcome:
            break
    assert 8 < step < 59, f"a run took {step - 1} steps"
