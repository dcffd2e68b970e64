"""What each released version made is whole after an upgrade to this tree."""

import json

from harness import expect, in_mode, install, long, slurm
from harness.image import TREE
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from . import torque
from ._common import QUICK_KILL, Work, grant_ids
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, submit
from ._store import STORE, empty_journal, sql

MODE = "none"
LAST = True

FIRST_RELEASE, LAST_RELEASE = "371c45a", "19b50c6"
INSTALL = "dpkg -i --force-confnew"
KEPT = ("id", "user", "kind", "state", "gres", "cpus", "memory", "start", "end", "note")


def install_release(node, commit):
    """Leaves the node as if it had never run this tree."""
    old = '[ "$(gres --version)" = "gres 0.1.0" ]'
    install.upload(node, {"/opt/node/released.deb": TREE / f"build/released/{commit}.deb"})
    node.defer(f"! {old} || {INSTALL} {install.NODE_DEB}")
    node.root(f"{INSTALL} /opt/node/released.deb && systemctl stop gresd && "
              f"rm -rf /run/gres {STORE} /home/*/.local/state/gres && "
              f"systemctl start gresd && {old}")


def upgrade(node):
    def summary():
        status = node.status()
        return ([{key: grant[key] for key in KEPT} for grant in status["grants"]],
                [(entry["id"], entry["place"], entry["since"]) for entry in status["queue"]])

    before = summary()
    # A package manager takes only a later version for an upgrade.
    node.root(f"{INSTALL} --refuse-downgrade --skip-same-version {install.NODE_DEB}")
    expect.equal(node.root("gres --version; dpkg-query -Wf '${Version}' pam-gres"),
                 "gres 0.2.0\n0.2.0", "the versions")
    expect.equal(summary(), before, "the grants and the queue")


def leases_a_waiter_and_a_login(node, commit):
    install_release(node, commit)
    node.policy(QUICK_KILL)
    reservation = reserve(node, "alice", "-G tesla:1 -t 1h --note 'a b'")
    shell = node.session("alice")
    cpus = shell.probe().expect(TESLA).cpus
    holder = shell.hold("/dev/nvidia2")
    command = Command(node, "carol", "-G a100:1")
    lease = command.started().expect(GPUS[0]).env["GRES_GRANT"]
    waiter = Command(node, "bob", "-G tesla:1").waits()

    upgrade(node)
    shell.probe().expect(TESLA, cpus)
    node.probe("alice").expect(TESLA, cpus)
    expect.equal(node.alive(holder, command.pid), {holder, command.pid}, "what runs")
    end = leases(node)[reservation]["end"]
    shell.run(f"gres extend {reservation} 10m")
    expect.equal(leases(node)[reservation]["end"], end + 600, "the extended end")

    shell.run(f"gres release {reservation}")
    expect.equal(node.alive(holder), set(), "holders that are left")
    shell.probe().expect(set())
    waiter.started().expect(TESLA)
    command.kill()
    await_no_lease(node, lease)


def a_job_and_its_login(node, commit):
    install_release(node, commit)
    node.policy(QUICK_KILL)
    work = Work(node)
    reported = slurm.submit(node, "bob", "--gres=gpu:a100:1")

    node.root(f"{INSTALL} {install.NODE_DEB}")
    expect.equal(grant_ids(node), {work.job.id, reported.id}, "the grants")
    work.expect_intact()
    work.expect_login()
    node.probe("bob").expect_like(reported)
    work.job.cancel()
    work.expect_gone()


def a_torque_job(node, commit):
    install_release(node, commit)
    torque.prepare(node)
    job = torque.Job(node, "alice", x="GRES:gpu@1", start_time=int(node.root("date +%s")))
    job.start().expect(GPUS[0])

    upgrade(node)
    node.probe("alice").expect(GPUS[0])
    expect.equal(node.alive(job.pid), {job.pid}, "the job's processes")
    job.end()
    expect.equal(node.alive(job.pid), set(), "the job's processes")


class Stored:
    """One of each thing that the last release kept on the disk or in the journal."""

    def __init__(self, node):
        self.node = node
        install_release(node, LAST_RELEASE)
        node.defer(f"gres resume gpu:0; sed -i '/^Kept /d' {STORE}/export")
        self.since = node.root("sleep 1; date +@%s").strip()
        node.root("gres drain gpu:0 --reason='the fan'; as-user dave gres run -G tesla:1 sleep 2")
        # That release writes this for a user's first Docker container.
        node.root(f"install -Dm 644 /dev/stdin {STORE}/fences/1003",
                  stdin="Version=1\nKept Since=7\nEnd\n")
        self.reservation = reserve(node, "bob", "-G a100:1 -t 8h --note=thesis")
        self.end = leases(node)[self.reservation]["end"]
        self.ended = submit(node, "alice", "-G tesla:1", "echo three; exit 3")
        refused(node, "alice", f"wait {self.ended}", 3)
        self.running = submit(node, "alice", "-G tesla:1",
                              f"echo up; await 600 '[ -e {SCRATCH}/go ]'; exit 7")
        self.waiting = node.root("ulimit -Sn 777; as-user alice env SECRET=hunter2 gres submit "
                                 "-G tesla:1 sh -c 'probe; echo $SECRET $(ulimit -Sn)'").strip()
        node.wait_until(f"as-user alice gres logs {self.running} | grep -q up")
        self.hours = self.hours_of_dave()

    def hours_of_dave(self):
        self.node.root("journalctl --sync")
        hours, = json.loads(self.node.root(
            f"as-user dave gres report --json --since {self.since}"))["usage"]
        return hours

    def expect_whole(self):
        node = self.node
        expect.equal(gres(node, "alice", f"wait {self.waiting}").status, 0, "the run that waited")
        output = gres(node, "alice", f"logs {self.waiting}").out
        View.of(output).expect(TESLA)
        expect.contains(output, "hunter2 777")
        refused(node, "alice", f"wait {self.ended}", 3)
        expect.equal({name: (lease["end"], lease["note"]) for name, lease in leases(node).items()},
                     {self.reservation: (self.end, "thesis")}, "the leases")
        node.probe("bob").expect(GPUS[1])
        refused(node, "dave", "run -I --index=0 probe", 125, "the fan")
        node.wait_until("grep -q . /run/gres/users/1003/fence")
        empty_journal(node)
        hours = self.hours_of_dave()
        expect.equal({key: hours[key] for key in self.hours}, self.hours, "dave's hours")
        expect.equal(sql(node, "SELECT uid FROM kept_fences"), "1003", "the kept fences")
        expect.equal(node.root(f"ls {STORE} | grep -v journal").split(), ["export", "gres.db"])
        node.root(f"! as-user bob grep -rqs hunter2 {STORE}")


def test_the_store_of_the_last_release(node):
    stored = Stored(node)
    node.root(f"(as-user alice gres wait {stored.running}; echo $? >{SCRATCH}/waited) "
              ">/dev/null 2>&1 </dev/null &")
    upgrade(node)
    node.root(f"touch {SCRATCH}/go")
    refused(node, "alice", f"wait {stored.running}", 7)
    node.wait_until(f"grep -qx 7 {SCRATCH}/waited")
    stored.expect_whole()


@long
def test_a_power_cut_during_the_migration(node):
    """strace holds gresd at the sync that comes before the new database's first commit."""
    drop_in = "/run/systemd/system/gresd.service.d/hold.conf"
    stored = Stored(node)
    node.root(f"install -Dm 644 /dev/stdin {drop_in}", stdin=(
        "[Service]\nNotifyAccess=all\nExecStart=\nExecStart=strace -f -o /dev/null "
        f"-P {STORE}/gres.db -e inject=fsync,fdatasync:delay_enter=600s gresd\n"))
    node.root(f"sync; {INSTALL} {install.NODE_DEB}; await 60 '[ -s {STORE}/gres.db ]'; "
              f"ls {STORE}/gres.db-journal {STORE}/runs/*")
    node.reboot()
    refused(node, "alice", f"wait {stored.running}", 125, "the node went down")
    stored.expect_whole()


def test_leases_from_the_last_release(node):
    leases_a_waiter_and_a_login(node, LAST_RELEASE)


@long
def test_leases_from_the_first_release(node):
    leases_a_waiter_and_a_login(node, FIRST_RELEASE)


@in_mode("slurm")
@long
def test_a_job_from_the_last_release(node):
    a_job_and_its_login(node, LAST_RELEASE)


@in_mode("slurm")
@long
def test_a_job_from_the_first_release(node):
    a_job_and_its_login(node, FIRST_RELEASE)


@in_mode("torque")
@long
def test_a_torque_job_from_the_last_release(node):
    a_torque_job(node, LAST_RELEASE)


@in_mode("torque")
@long
def test_a_torque_job_from_the_first_release(node):
    a_torque_job(node, FIRST_RELEASE)
