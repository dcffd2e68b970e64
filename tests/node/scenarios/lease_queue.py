"""Waiting for busy GPUs, also while gresd is killed."""

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run

MODE = "none"


def test_fair_order(node):
    held = reserve(node, "alice", "-G a100:1 -t 1h")
    large = Command(node, "bob", "-G a100:2").waits(r"number 1 .*gpu:a100:2.*alice.*expected within")
    # One a100 is free, but taking it would starve the large request.
    small = Command(node, "carol", "-G a100:1").waits("number 2 .*earlier request .* of bob")
    quitter = Command(node, "dave", "-G a100:1").waits("number 3")
    last = Command(node, "dave", "-G a100:1").waits("number 4")

    run(node, "dave", "-I -G tesla:1").expect(TESLA)
    refused(node, "dave", "run -I -G a100:1 probe", 125, "busy")
    refused(node, "dave", "run -I1 -G a100:1 probe", 125, "number 5", "busy")
    short = reserve(node, "dave", "-I -G a100:1 -t 10m")
    refused(node, "dave", f"extend {short} 2h", 1, "went ahead")
    node.root(f"gres release {short}")
    quitter.kill("INT")
    last.waits("number 3").kill()
    expect.eventually(lambda: [entry["user"] for entry in node.status()["queue"]] == ["bob", "carol"],
                      "the dead waiters leave")

    node.root(f"as-user alice gres release {held}")
    large.started().expect(GPUS[0] | GPUS[1])
    small.waits("number 1")
    large.kill()
    small.started().expect(GPUS[0])


def test_a_waiter_that_is_stopped_or_cut_off(node):
    held = reserve(node, "alice", "-G tesla:1")
    stopped = Command(node, "bob", "-G tesla:1").waits("number 1")
    # Its standard error is a pipe that nobody reads any more, as when ssh has dropped.
    node.root(f"as-user carol gres run -G tesla:1 -- probe >{SCRATCH}/carol 2> >(:) </dev/null &")
    expect.eventually(lambda: len(node.status()["queue"]) == 2, "carol waits")
    switches = f"grep voluntary /proc/{stopped.pid}/status"
    at_rest = node.root(switches)
    run(node, "dave", "-G a100:1").expect(GPUS[0])
    expect.equal(node.root(f"sleep 3; {switches}"), at_rest, "the wakings of a waiter")

    stopped.kill("STOP")
    node.root(f"gres release {held}")
    View.of(node.root(f"await 40 '[ -s {SCRATCH}/carol ]' && cat {SCRATCH}/carol")).expect(TESLA)
    await_no_lease(node)
    stopped.kill("CONT")
    stopped.started().expect(TESLA)


def test_waiting_for_oneself_blocks_nobody(node):
    reserve(node, "alice", "-G a100:1")
    Command(node, "alice", "-G a100:2").waits()
    run(node, "bob", "-I -G a100:1").expect(GPUS[1])


def test_a_gpu_that_is_open_is_not_leased(node):
    pid = int(node.root("as-user bob hold /dev/nvidia2"))
    harmless = int(node.root("as-user carol hold -p /dev/nvidia2"))
    node.defer(f"kill {pid} {harmless} 2>/dev/null; true")
    waiter = Command(node, "alice", "-G tesla:1").waits(f"process {pid}")
    node.root(f"kill {pid}")
    waiter.started().expect(TESLA)


@long
def test_waiters_outlast_gresd(node):
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    first = Command(node, "alice", "-G tesla:1")
    first.started()
    second = Command(node, "bob", "-G tesla:1").waits("number 1")
    third = Command(node, "carol", "-G tesla:1").waits("number 2")
    node.root("systemctl mask --runtime gresd; systemctl kill -s KILL gresd; systemctl stop gresd")
    first.kill()
    refused(node, "dave", "run -G1 probe", 125, "gresd")

    node.root("systemctl unmask --runtime gresd; systemctl start gresd")
    second.started().expect(TESLA)
    third.waits("number 1")


@long
def test_killed_at_each_step(node):
    """Every step of making or ending a lease changes a record. gresd dies after each in turn."""
    kept = reserve(node, "carol", "-G a100:2")
    killed = set()
    for step in range(1, 30):
        outcome = node.root(f"systemctl start gresd; kill_at_step {step} as-user alice gres run -G tesla:1 -- true")
        node.wait_until("! compgen -G '/run/gres/users/1001/grant.*'")
        if "killed" not in outcome:
            break
        killed.add(outcome.split()[-1].split(".")[0])
    assert {"counter", "grant", "fence", "scope"} <= killed, f"killed only after {killed}"

    expect.equal(set(leases(node)), {kept}, "the leases that are left")
    live = set()
    for entry in node.events(user="alice"):
        if entry["GRES_EVENT"] == "grant":
            assert not live, f"the tesla was booked as {entry['GRES_GRANT']} while {live} had it"
            live.add(entry["GRES_GRANT"])
        elif entry["GRES_EVENT"] == "end":
            live.discard(entry["GRES_GRANT"])
    node.probe("alice").expect(set())
    run(node, "bob", "-I -G tesla:1").expect(TESLA)


def test_a_damaged_lease_keeps_its_gpu(node):
    lease = reserve(node, "alice", "-G tesla:1")
    node.root(f"truncate -s 60 /run/gres/users/1001/grant.{lease}")
    refused(node, "bob", "run -I -G tesla:1 probe", 125, "busy", "alice")
    node.probe("alice").expect(TESLA)
    expect.equal(gres(node, "alice", "release").status, 0)
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
