"""What each released version made is whole after an upgrade to this tree."""

from harness import expect, in_mode, install, long, slurm
from harness.image import TREE
from harness.layout import GPUS, TESLA

from . import torque
from ._common import QUICK_KILL, Work, grant_ids
from ._leases import Command, await_no_lease, leases, reserve

MODE = "none"

FIRST_RELEASE, LAST_RELEASE = "371c45a", "19b50c6"
INSTALL = "dpkg -i --force-confnew"
KEPT = ("id", "user", "kind", "state", "gres", "cpus", "memory", "start", "end", "note")


def install_release(node, commit):
    """Leaves the node as if it had never run this tree."""
    old = '[ "$(gres --version)" = "gres 0.1.0" ]'
    install.upload(node, {"/opt/node/released.deb": TREE / f"build/released/{commit}.deb"})
    node.defer(f"! {old} || {INSTALL} {install.NODE_DEB}")
    node.root(f"{INSTALL} /opt/node/released.deb && systemctl stop gresd && rm -r /run/gres && "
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
