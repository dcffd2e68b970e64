"""What the released version made is whole after an upgrade to this tree."""

from harness import expect, in_mode, install, long, slurm
from harness.image import TREE
from harness.layout import GPUS, TESLA

from . import torque
from ._common import QUICK_KILL, Work, grant_ids
from ._leases import Command, await_no_lease, leases, reserve

MODE = "none"

INSTALL = "dpkg -i --force-confnew"
KEPT = ("id", "user", "kind", "state", "gres", "cpus", "memory", "start", "end", "note")


def install_release(node):
    install.upload(node, {"/opt/node/released.deb": TREE / "build/released.deb"})
    node.defer(f"[ -e /usr/libexec/pam-gres/gres-admin ] || {INSTALL} {install.NODE_DEB}")
    node.root(f"{INSTALL} /opt/node/released.deb && systemctl stop gresd && rm -r /run/gres && "
              "systemctl start gresd && [ ! -e /usr/libexec/pam-gres/gres-admin ]")


def upgrade(node):
    def summary():
        status = node.status()
        return ([{key: grant[key] for key in KEPT} for grant in status["grants"]],
                [(entry["id"], entry["place"], entry["since"]) for entry in status["queue"]])

    before = summary()
    node.root(f"{INSTALL} {install.NODE_DEB}")
    expect.equal(summary(), before, "the grants and the queue")


def test_leases_a_waiter_and_a_login(node):
    install_release(node)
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


@in_mode("slurm")
@long
def test_a_job_and_its_login(node):
    install_release(node)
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


@in_mode("torque")
@long
def test_a_torque_job(node):
    install_release(node)
    torque.prepare(node)
    job = torque.Job(node, "alice", x="GRES:gpu@1", start_time=int(node.root("date +%s")))
    job.start().expect(GPUS[0])

    upgrade(node)
    node.probe("alice").expect(GPUS[0])
    expect.equal(node.alive(job.pid), {job.pid}, "the job's processes")
    job.end()
    expect.equal(node.alive(job.pid), set(), "the job's processes")
