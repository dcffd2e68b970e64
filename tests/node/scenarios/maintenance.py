"""gres drain --all and gres resume --all."""

import re

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.image import TREE

from ._calendar import await_lease, book, named_limit, now
from ._common import QUICK_KILL
from ._driver import load_driver
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run, submit
from ._runs import STAY, await_runs, let_end, lines, queue, show, sweep, view_of

MODE = "none"
LAST = True
WORK = "/home/alice/work"  # unlike SCRATCH, it outlasts the reboot


def test_nothing_starts_that_would_not_be_over(node):
    refused(node, "alice", "drain --all --reason=mine", 1, "only root")
    refused(node, "root", "resume --all", 1, "no maintenance")
    lease = reserve(node, "carol", "-G a100:1 -t 1h")
    node.root("gres drain --all --at=+2h --reason='new \x1b[2Jdriver'")
    shell = node.session("bob", terminal=True)
    shell.expect(r"gres: maintenance from .*: new \?\[2Jdriver")

    waiter = Command(node, "bob", "-G tesla:1").waits("not be over before the maintenance")
    short = gres(node, "alice", f"run -I -G a100:1 -t {named_limit(waiter.output())} probe")
    expect.equal(short.status, 0, "the status of a run that fits")
    expect.contains(short.err, "maintenance from")
    refused(node, "carol", f"extend {lease} 2h", 1, "maintenance", "it can have 59m")
    expect.contains(node.status()["maintenance"]["reason"], "driver")
    node.root("gres resume --all")
    waiter.started().expect(TESLA)
    node.root("! test -e /run/motd.d/pam-gres")


@long
def test_a_login_that_takes_a_lease_gets_in(node):
    node.policy("NoGrant=lease:gpu:tesla:1")
    node.root("gres drain --all --at=+1h --reason=driver")
    node.probe("alice").expect(TESLA)
    await_no_lease(node)
    node.root("gres drain --all --reason=driver")
    node.session("alice").probe().expect(set())
    node.root("gres drain --all --wait --reason=driver", seconds=20)


def recipe():
    section = (TREE / "docs/server.md").read_text().split("**A driver upgrade")[1]
    return re.findall(r"```sh\n(.*?)```", section, re.S)[:2]


@long
def test_the_manuals_driver_upgrade(node):
    """apt-get is a stand-in that notes what still has a GPU, and the reboot is the harness's."""
    node.policy(QUICK_KILL)
    node.preserve(WORK)
    node.root(f"install -d -o alice -m 777 {WORK}")
    node.write("/usr/local/sbin/apt-get",
               f"#!/bin/sh\nls /run/gres/users/*/grant.* >{WORK}/leases 2>/dev/null; true\n", "755")
    node.write("/usr/local/sbin/systemctl",
               f'#!/bin/sh\n[ "$1" != reboot ] || exec touch {WORK}/reboot\n'
               'exec /bin/systemctl "$@"\n', "755")
    long_run = submit(node, "bob", "-G tesla:1", f"probe; {STAY}")
    yielder = submit(node, "carol", "-G a100:2 --yield",
                     "probe; [ $GRES_RESTARTS = 1 ] || sleep 999")
    for user, started in (("bob", long_run), ("carol", yielder)):
        view_of(node, user, started)
    runs = sweep(node, "alice", "-G tesla:1 -t 1h --array=1-12",
                 f"echo $GRES_GRANT >>{WORK}/starts")
    booking = book(node, "dave", "-G 1g.5gb:1 -t 2h", now(node) + 45)

    before, after = recipe()
    assert "'mon 08:00'" in before, before
    node.write(f"{SCRATCH}/recipe", before.replace("'mon 08:00'", "+25s"))
    node.root(f"bash {SCRATCH}/recipe >{SCRATCH}/said 2>&1 </dev/null &")
    node.wait_until(f"grep -q 'waiting for {long_run} of bob' {SCRATCH}/said", 60)
    expect.contains(node.root(f"cat {SCRATCH}/said"), "cuts into 1 booking, whose users", booking)
    expect.equal(list(leases(node)), [long_run], "what still runs")
    let_end(node, long_run)
    node.wait_until(f"[ -e {WORK}/reboot ]")
    expect.equal((lines(node, f"{WORK}/leases"), show(node, "bob", long_run)["state"]),
                 ([], "succeeded"))

    node.reboot()
    expect.eventually(lambda: list(queue(node)) == [*runs, yielder], "the queue is as it was")
    refused(node, "bob", "run -I -G a100:1 -t 1m probe", 125, "the node is in maintenance")
    node.session("bob", terminal=True).expect("new GPU driver")
    expect.equal((leases(node), lines(node, f"{WORK}/starts")), ({}, []))
    load_driver(node, autodetect=False)
    node.root(after, seconds=300)
    assert await_lease(node, booking)["gres"][0]["type"] == "1g.5gb", "the booking's GPU"
    await_runs(node, "alice", runs)
    await_runs(node, "carol", [yielder])
    expect.equal(lines(node, f"{WORK}/starts"), runs, "the runs, each once and in order")
    run(node, "bob", "-I -G a100:1").expect(GPUS[0])
