"""systemd reports success when a limit does not take. The login must be refused all the same."""

from harness import expect, long, slurm
from harness.layout import UIDS

from ._common import QUICK_KILL, Work, grant_ids

MODE = "slurm"
USERS = "/sys/fs/cgroup/user.slice"


def expect_no_scope(node, user):
    records = f"/run/gres/users/{UIDS[user]}"
    node.wait_until(f"! ls {records} | grep ^scope && ! pgrep -u {user} 'sshd|probe'")


def test_device_filter(node):
    work = Work(node)
    unblock = f"block_filters off {USERS}"
    node.defer(unblock)
    node.root(f"block_filters on {USERS}")

    # bob's fence cannot be set, and alice's cannot be moved to take in her second job.
    bobs, second = slurm.submit_all(node, ("bob", "--gres=gpu:a100:1"),
                                    ("alice", "--gres=gpu:1g.5gb:1"))
    expect.contains(node.refused("bob"), "device filter did not take")
    expect_no_scope(node, "bob")
    expect.contains(work.shell.run(f"gres run -j {second.id} -- true", status=125),
                    "device filter did not take")
    work.expect_login()
    work.expect_intact()

    node.root(unblock)
    node.probe("bob").expect_like(bobs)
    node.probe("alice").expect_like(second)


def test_cpuset(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    # A cpuset that shares no CPU with its parent's silently gets the parent's.
    lift = "systemctl set-property --runtime user.slice AllowedCPUs=0-7"
    node.defer(lift)
    node.root("systemctl set-property --runtime user.slice AllowedCPUs=0-3")
    expect.contains(node.refused("alice"), "cpuset did not take")
    expect_no_scope(node, "alice")

    node.root(lift)
    node.probe("alice").expect_like(job)


@long
def test_a_fence_that_does_not_narrow(node):
    """Slurm must not reuse the GPU, so the epilog fails. Whoever opens it meanwhile is ended."""
    node.policy(QUICK_KILL)
    kept, ending = slurm.submit_all(node, ("alice", "--gres=gpu:a100:1"),
                                    ("alice", "--gres=gpu:tesla:1"))
    work = Work(node, job=ending)
    bystander = work.shell.run("systemd-run --user --quiet --scope hold /dev/nvidia0").strip()
    unblock = f"block_filters off {USERS}"
    node.defer(unblock)
    node.root(f"block_filters on {USERS}")
    node.defer("scontrol update NodeName=gpu001 State=RESUME")

    ending.cancel()
    node.wait_until("sinfo -h -n gpu001 -o %T | grep drain")
    expect.contains(" ".join(entry["MESSAGE"] for entry in node.journal("-t gresd")),
                    "alice may still use gpu 2 (tesla): the device filter did not take")
    expect.equal(node.alive(work.holder), set(), "holders after the epilog")
    node.root(f"grep State=ending /run/gres/users/{UIDS['alice']}/grant.{ending.id}")
    late = work.shell.hold("/dev/nvidia2")
    expect.eventually(lambda: not node.alive(late), "gresd ends a holder that came late")

    node.root(unblock)
    expect.eventually(lambda: grant_ids(node) == {kept.id}, "the grant ends")
    work.shell.probe().expect_like(kept)
    expect.equal(node.alive(bystander), {int(bystander)}, "the other job's work")
