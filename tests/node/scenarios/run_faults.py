"""A fault of the node is never charged to a submitted run."""

import json

from harness import expect, long
from harness.layout import SCRATCH, TESLA
from harness.node import together
from harness.view import View

from ._leases import gres, leases, refused, reserve, run, submit

MODE = "none"


def submit_in(node, directory, count, script):
    return node.root(f"for _ in $(seq {count}); do as-user alice env -C {directory} gres submit "
                     f"-G tesla:1 -o %j.log -- sh -c '{script}' || exit; done").split()


def waits_for(node, user):
    return {entry["id"]: entry["waits_for"]
            for entry in json.loads(node.root(f"as-user {user} gres status --json"))["queue"]}


def test_a_directory_that_is_away(node):
    held = reserve(node, "bob", "-G tesla:1")
    node.root(f"as-user alice mkdir {SCRATCH}/{{home,other}}")
    runs = submit_in(node, f"{SCRATCH}/home", 4, f"echo $GRES_GRANT >>{SCRATCH}/ran")
    other, = submit_in(node, f"{SCRATCH}/other", 1, "probe")
    node.root(f"mv {SCRATCH}/home {SCRATCH}/away; gres release {held}")

    expect.equal(gres(node, "alice", f"wait {other}").status, 0, "her run in another directory")
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
    own, public = waits_for(node, "alice"), waits_for(node, "bob")
    expect.equal(list(own), runs, "the queue")
    expect.contains(own[runs[-1]], f"cannot reach its directory {SCRATCH}/home")
    assert "could not be started" in public[runs[0]] and SCRATCH not in public[runs[0]], public
    expect.contains(gres(node, "alice", f"logs {runs[0]}").err, f"{SCRATCH}/home")

    node.root(f"mv {SCRATCH}/away {SCRATCH}/home")
    expect.equal(gres(node, "alice", f"wait {' '.join(runs)}").status, 0, "their status")
    expect.equal(node.root(f"cat {SCRATCH}/ran").split(), runs, "what ran")
    listed = json.loads(node.root("as-user alice gres history --json"))["grants"]
    expect.equal([grant["id"] for grant in listed].count(runs[0]), 1, "its lines in the history")


@long
def test_a_directory_that_hangs(node):
    """A FUSE mount that nobody serves hangs as a hard NFS mount does."""
    held = reserve(node, "bob", "-G tesla:1")
    node.root(f"as-user alice mkdir {SCRATCH}/home")
    runs = submit_in(node, f"{SCRATCH}/home", 2, "probe")
    node.defer(f"systemctl stop hang; umount -l {SCRATCH}/home; true")
    node.root("systemd-run -qu hang sh -c 'exec 3<>/dev/fuse; mount -i -t fuse hang "
              f"{SCRATCH}/home -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other; "
              f"sleep 999'; await 20 'grep -q ^hang /proc/mounts'; gres release {held}")
    node.wait_until("as-user alice gres status | grep -q 'did not answer in time'", 60)
    node.wait_until("! compgen -G '/run/gres/users/1001/grant.*'")
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
    node.root(f"systemctl stop hang; umount -l {SCRATCH}/home")
    expect.equal(gres(node, "alice", f"wait {' '.join(runs)}").status, 0, "their status")


def test_an_account_that_expires_or_is_deleted(node):
    node.preserve("/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow")
    node.root("useradd -u 1006 -U erin")
    held = reserve(node, "bob", "-G tesla:1")
    erins = submit(node, "erin", f"-G tesla:1 -o {SCRATCH}/erin", "probe")
    node.root("as-user erin gres run --gres=tape:1 true")
    alices = submit(node, "alice", "-G tesla:1", "probe")

    node.root("usermod -L -e 1 alice; userdel -f erin; useradd -u 1006 -U frank")
    node.wait_until(f"! gres status | grep -q {erins}")
    node.root(f"gres release {held}")
    node.wait_until("gres status | grep -q 'account of alice has expired'")
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
    expect.contains(node.root("gres history --user erin"), "its user was deleted")
    expect.equal(json.loads(node.root("as-user frank gres history --json"))["grants"], [])
    refused(node, "frank", f"logs {erins}", 1, "no submitted run")
    expect.equal(node.try_root(f"cat {SCRATCH}/erin").out, "", "the output of erin's run")

    node.root("usermod -U -e '' alice")
    expect.equal(gres(node, "alice", f"wait {alices}").status, 0, "once the account is back")
    View.of(gres(node, "alice", f"logs {alices}").out).expect(TESLA)


@long
def test_many_submit_at_once_while_gresd_is_killed_again_and_again(node):
    def submit_ten(user):
        return node.root(f"for n in {{1..10}}; do as-user {user} gres submit -G1 -o /dev/null -- "
                         f"sh -c 'echo $GRES_GRANT >>{SCRATCH}/{user}' || echo refused; done",
                         seconds=900).split()

    users = ["alice", "bob", "carol", "dave"]
    node.defer("systemctl stop killer; true")
    node.root("systemd-run -qu killer bash -c 'RANDOM=1; while sleep $((RANDOM % 4 + 2)).$RANDOM; "
              "do systemctl kill -s KILL gresd; done'")
    printed = dict(zip(users, together(submit_ten, users)))
    node.root("sleep 20; systemctl stop killer; await 30 'systemctl is-active gresd'")
    for user, ids in printed.items():
        ids = [each for each in ids if each != "refused"]
        assert len(ids) > 5, printed
        node.root(f"as-user {user} gres wait {' '.join(ids)}", seconds=600)
        expect.equal(sorted(node.root(f"cat {SCRATCH}/{user}").split()), sorted(ids), "what ran")
    expect.equal((leases(node), node.status()["queue"]), ({}, []), "what is left")
