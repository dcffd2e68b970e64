"""The store on a bad day: locked, full, read-only, frozen, damaged and restored."""

import json
import re

from harness import expect, long
from harness.image import TREE
from harness.layout import GPUS, NICS, SCRATCH, TESLA
from harness.node import together
from harness.view import View

from ._common import QUICK_KILL
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run, submit
from ._store import DATABASE, STORE, await_stored, empty_journal, own_disk, sql

MODE = "none"


def recipe(word):
    """The block of commands in docs/store.md that has this word."""
    blocks = re.findall(r"```sh\n(.*?)```", (TREE / "docs/store.md").read_text(), re.S)
    block, = [block for block in blocks if word in block]
    return "set -e\n" + block.replace("sudo ", "")


def history(node):
    listed = json.loads(node.root("gres history --json --since 1h"))["grants"]
    return {grant["id"]: grant for grant in listed}


def starts(node, name):
    return len(node.try_root(f"cat {SCRATCH}/{name}").out)


class Lab:
    """A drained GPU, a reserved one, and on the third a run with another behind it."""

    def __init__(self, node):
        self.node, self.rounds = node, 0
        node.policy(QUICK_KILL)
        own_disk(node)
        node.defer("gres resume gpu:0")
        node.root("gres drain gpu:0 --reason=fan")
        self.reservation = reserve(node, "bob", "-G a100:1 -t 9h")

    def load(self):
        node = self.node
        self.rounds += 1
        self.go = f"{SCRATCH}/go.{self.rounds}"
        self.first = submit(node, "alice", "-G tesla:1",
                            f"echo up; await 600 '[ -e {self.go} ]'; exit 7")
        self.second = submit(node, "alice", "-G tesla:1", f"echo >>{SCRATCH}/{self.rounds}; probe")
        self.nic = reserve(node, "carol", "--gres=nic:1")
        self.holder = Command(node, "carol", f"-j {self.nic}", "exec sleep 999 </dev/nic0")
        expect.equal(self.holder.started().opens & NICS[0], NICS[0], "what carol can open")
        node.wait_until(f"as-user alice gres logs {self.first} | grep -q up")

    def expect_work_goes_on(self, cause):
        node = self.node
        node.root(f"touch {self.go}")
        submitted, check, released = together(node.try_root, [
            f"as-user dave gres submit -G1 -- sh -c 'echo >>{SCRATCH}/refused'", "gres check",
            f"as-user carol gres release {self.nic}"])
        expect.equal((submitted.status, submitted.out, check.status, released.status),
                     (125, "", 1, 0), "the submission, the check and the release")
        for message in submitted.err, check.out:
            assert re.search(cause, message) and STORE in message, f"{cause}: {message}"
        expect.equal(node.alive(self.holder.pid), set(), "what is left of a released lease")
        await_no_lease(node, self.first)

        node.probe("bob").expect(GPUS[1])
        refused(node, "dave", "run -I -G a100:1 probe", 125, "busy")
        node.wait_until(f"gres status | grep -F {self.second} | grep -q 'a fault to pass'", 90)
        run(node, "dave", "-I -G tesla:1").expect(TESLA)
        expect.equal(starts(node, self.rounds), 0, "starts of the run that waits")

    def expect_nothing_is_missing(self):
        node = self.node
        expect.equal([gres(node, "alice", f"wait {each}").status
                      for each in (self.first, self.second)], [7, 0], "the runs' statuses")
        View.of(gres(node, "alice", f"logs {self.second}").out).expect(TESLA)
        expect.equal((starts(node, self.rounds), starts(node, "refused")), (1, 0), "the starts")
        await_stored(node)
        known = history(node)
        expect.equal([known[each]["state"] for each in (self.first, self.nic, self.reservation)],
                     ["ended", "ended", "live"], "the history")
        expect.equal(sql(node, "SELECT reason FROM drains; SELECT id FROM reservations"),
                     f"fan\n{self.reservation}", "the database")
        expect.equal(node.try_root("gres check").status, 0, "the status of gres check")


def test_locked_full_and_damaged_in_turn(node):
    lab = Lab(node)

    lab.load()
    node.defer("systemctl stop locker; true")
    node.root(f"systemd-run -qu locker sqlite3 -cmd '.timeout 20000' {DATABASE} 'BEGIN EXCLUSIVE' "
              f"'.shell touch {SCRATCH}/locked; sleep 999'; await 30 '[ -e {SCRATCH}/locked ]'")
    lab.expect_work_goes_on("locked by another program")
    node.root("systemctl stop locker")
    lab.expect_nothing_is_missing()

    lab.load()
    node.root(f"sleep 2; ! dd if=/dev/zero of={STORE}/filler bs=1k conv=fsync 2>/dev/null; sync; "
              f"! dd if=/dev/zero of={STORE}/filler bs=1k oflag=append conv=notrunc 2>/dev/null")
    lab.expect_work_goes_on("is full|No space left")
    refused(node, "alice", f"wait {lab.first}", 7)
    expect.equal(history(node)[lab.first]["status"], 7, "the status in the history meanwhile")
    node.root(f"rm {STORE}/filler")
    lab.expect_nothing_is_missing()

    lab.load()
    node.defer("rm -f /var/backups/gres.db")
    node.root(recipe(".backup"))
    node.root(f"sleep 2; dd if=/dev/urandom of={DATABASE} bs=4k count=8 conv=notrunc 2>/dev/null")
    lab.expect_work_goes_on("is damaged")
    node.root(recipe("600 /var/backups"))
    lab.expect_nothing_is_missing()


@long
def test_read_only_and_frozen(node):
    lab = Lab(node)

    lab.load()
    node.wait_until(f"mount -o remount,ro {STORE}")
    lab.expect_work_goes_on("Read-only file system")
    refused(node, "dave", "reserve --gres=tape:1", 1, "would not outlast a reboot")
    end = leases(node)[lab.reservation]["end"]
    refused(node, "bob", f"extend {lab.reservation} 1h", 1, "would not outlast a reboot")
    refused(node, "alice", f"release {lab.second}", 1, "still waits")
    refused(node, "root", "resume gpu:0", 1, "Read-only")
    node.root(f"mount -o remount,rw {STORE}")
    lab.expect_nothing_is_missing()
    expect.equal({name: lease["end"] for name, lease in leases(node).items()},
                 {lab.reservation: end}, "the leases")

    lab.load()
    node.root(f"sleep 2; flock /run/gres/store.lock fsfreeze -f {STORE}")
    short = Command(node, "dave", "--gres=tape:1 -t 5s")
    lab.expect_work_goes_on("did not answer in time")
    expect.equal(node.alive(short.pid), set(), "what is left of a lease of 5 s")
    node.root(f"fsfreeze -u {STORE}")
    lab.expect_nothing_is_missing()


@long
def test_a_damaged_database_without_a_backup(node):
    own_disk(node)
    held = reserve(node, "bob", "-G tesla:1")
    waiting = submit(node, "alice", "-G tesla:1", "probe")
    page = sql(node, "SELECT rootpage - 1 FROM sqlite_master WHERE name = 'runs_by_user'")
    node.root(f"sleep 2; dd if=/dev/urandom of={DATABASE} bs=4k seek={page} count=1 conv=notrunc")
    expect.contains(node.try_root("gres check").out, "is damaged")

    node.root(recipe(".dump") + f"rm {STORE}/damaged.db")
    node.root(f"gres check && gres release {held}")
    expect.equal(gres(node, "alice", f"wait {waiting}").status, 0, "the run that waited")


def test_history_outlasts_the_journal(node):
    since = node.root("sleep 1; date +@%s").strip()
    node.root("as-user alice gres run -G tesla:1 sleep 2")
    await_no_lease(node)
    report = node.root(f"gres report --csv --since {since}")
    expect.contains(report, "alice,tesla,1,0.00")
    empty_journal(node)
    node.root("systemctl restart gresd")
    expect.equal(node.root(f"gres report --csv --since {since}"), report, "the report")
    expect.contains(node.try_root("gres report --csv --since @1").err, "the history begins at")


@long
def test_a_full_run_is_named(node):
    node.defer("rm -f /run/filler")
    node.root("! dd if=/dev/zero of=/run/filler bs=1M 2>/dev/null")
    check = node.try_root("gres check").out
    assert "/run is full" in check and "CONFIG_CGROUP_BPF" not in check, check
