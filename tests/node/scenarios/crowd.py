"""A job's owner gets in: with many logins at once, on a busy node, and past a slow daemon."""

import time

from harness import expect, long, slurm
from harness.node import together

from ._crowd import CROWD, log_in_together, with_accounting

MODE = "slurm"

GRESD = "systemctl kill --signal={} gresd"


def expect_crowds(node, scope, rounds=2, count=CROWD):
    """The first round has a job's first logins."""
    node.policy(f"Scope={scope}")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=1G")
    cgroup = job.view.cgroup.partition("/step_")[0]
    daemons = f"cat /sys/fs/cgroup{cgroup}/step_extern/slurm/cgroup.procs"
    daemon = node.root(daemons)
    for _ in range(rounds):
        before, began = slurm.questions(node), time.monotonic()
        for view in log_in_together(node, "alice", count):
            view.expect_like(job)
            expect.contains(view.cgroup, "/step_extern/" if scope == "job" else "/user-1001.slice/")
            expect.equal(view.oom, 0 if scope == "job" else 1000, "the OOM score")
        asked = sum((slurm.questions(node) - before).values())
        # The time limit is asked for again every 30 s, by a squeue that makes two calls.
        assert asked <= 2 * (1 + (time.monotonic() - began) // 30), f"{asked} calls"
    expect.equal(node.root(daemons), daemon, "the step daemon")
    assert job.running(), "the job was hurt"
    job.cancel()


def keep_busy(node):
    node.defer("systemctl stop test-busy")
    node.root("systemd-run --quiet --collect --unit=test-busy sh -c "
              "'for _ in $(seq $(nproc --all)); do while :; do :; done & done; wait'")


def test_a_few_at_once_while_gresd_looks_at_the_slice(node):
    node.defer("systemctl stop test-edits")
    node.root("systemd-run --quiet --collect --unit=test-edits sh -c "
              "'while touch /etc/group; do sleep 0.5; done'")
    expect_crowds(node, "job", rounds=1, count=12)


@long
def test_in_the_job(node):
    with_accounting(node)
    expect_crowds(node, "job")


@long
def test_in_the_job_with_work_left_behind(node):
    """A step daemon takes in again what its logins leave, and before 25.05 that can crash it."""
    with_accounting(node)
    node.policy("Scope=job")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=1G")
    step = f"/sys/fs/cgroup{job.view.cgroup.partition('/step_')[0]}/step_extern"
    daemon = node.root(f"cat {step}/slurm/cgroup.procs")
    # Slurm would neither list nor count a login in a cgroup of its user's making.
    node.root(f"chown alice {step}/user; as-user alice mkdir {step}/user/task_00")
    leave = "for _ in 1 2 3; do sleep 999 >/dev/null 2>&1 & echo $!; done"
    left = "".join(together(lambda _: node.login("alice", leave, seconds=600), range(CROWD)))
    expect.contains(node.probe("alice").expect_like(job).cgroup, "/step_extern/")
    expect.equal(node.root(f"cat {step}/slurm/cgroup.procs"), daemon, "the step daemon")
    listed = node.root(f"scontrol listpids {job.id} | awk '{{print $1}}'").split()
    expect.equal(set(left.split()) - set(listed), set(), "processes that Slurm does not list")
    node.root(f"rmdir {step}/user/task_00")
    job.cancel()
    node.wait_until("! pgrep -u alice -x sleep", 60)


@long
def test_beside_the_job(node):
    with_accounting(node)
    expect_crowds(node, "auto")
    expect_crowds(node, "own")


@long
def test_in_the_job_with_every_cpu_busy(node):
    with_accounting(node)
    keep_busy(node)
    expect_crowds(node, "job")


@long
def test_beside_the_job_with_every_cpu_busy(node):
    with_accounting(node)
    keep_busy(node)
    expect_crowds(node, "auto")
    expect_crowds(node, "own")


@long
def test_a_gresd_that_pauses_and_one_that_hangs(node):
    node.defer(GRESD.format("CONT"))
    node.root(GRESD.format("STOP"))
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    before = slurm.questions(node)

    def act(number):
        if number:
            return node.probe("alice").expect_like(job)
        time.sleep(15)
        return node.root(GRESD.format("CONT"))

    together(act, range(9))
    expect.equal(slurm.questions(node) - before, {"JOB_INFO_SINGLE": 1}, "questions of 8 logins")

    node.root(GRESD.format("STOP"))
    slurm.submit(node, "bob", "--gres=gpu:a100:1")
    expect.contains(node.refused("bob", seconds=60), "could not ask gresd")
    expect.equal(node.events(event="refuse")[-1]["GRES_CAUSE"], "gresd")
    node.probe("alice", seconds=30).expect_like(job)


@long
def test_a_controller_that_pauses(node):
    controller = "systemctl kill --signal={} slurmctld"
    slurm.without_hooks(node)
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.defer(controller.format("CONT"))
    node.root(controller.format("STOP"))
    together(lambda number: node.probe("alice").expect_like(job) if number else
             node.root(f"sleep 12; {controller.format('CONT')}"), range(5))
