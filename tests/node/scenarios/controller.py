"""What the node asks Slurm's controller, as sdiag counts it, and what it sees without asking."""

import time

from harness import expect, long, slurm
from harness.layout import GPUS, TESLA

from ._common import QUICK_KILL, Work, grant_ids, reconcile

MODE = "slurm"
UPKEEP_SECONDS = 60


def about_jobs(asked):
    return {kind: count for kind, count in asked.items() if "JOB" in kind}


def test_refused_logins_share_an_answer(node):
    before = slurm.questions(node)
    refusals = node.root("for _ in $(seq 20); do "
                         "! pam_login account /etc/pam.d sshd dave true 2>&1 || exit; done")
    expect.equal(refusals.count("no running job"), 20, "refusals")
    asked = slurm.questions(node) - before
    expect.equal(about_jobs(asked), {"JOB_USER_INFO": 1}, "questions about jobs")
    assert sum(asked.values()) <= 2, asked

    # The shared answer does not outlast the user's next job, even one that no prolog reports.
    slurm.without_hooks(node)
    job = slurm.submit(node, "dave", "--gres=gpu:tesla:1")
    node.probe("dave").expect(TESLA).expect_like(job)


def test_first_login_with_the_controller_down(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.defer("systemctl start slurmctld")
    node.root("systemctl stop slurmctld")
    view = node.probe("alice").expect(TESLA).expect_like(job)
    expect.equal(view.memory, job.view.memory, "the memory limit")
    expect.contains(node.refused("bob"), "Slurm")


@long
def test_an_empty_answer_ends_nothing(node):
    work = Work(node)
    node.preserve("/usr/local/silent")
    node.write("/usr/local/silent/squeue", "#!/bin/sh\n", "755")
    node.policy("SchedulerPath=/usr/local/silent")
    reconcile(node)
    expect.eventually(lambda: any("said nothing" in entry["MESSAGE"]
                                  for entry in node.journal("-t gresd")), "gresd has asked")
    work.expect_intact()

    result = node.try_root("gres check")
    assert result.status == 1 and "gresd cannot ask Slurm" in result.out, result


@long
def test_a_steady_node_asks_nothing_and_misses_no_end(node):
    node.policy(QUICK_KILL)
    work = Work(node)
    slurm.submit(node, "bob", "--gres=gpu:a100:1")
    before = slurm.questions(node)
    work.expect_login()
    node.root("systemctl daemon-reload")
    time.sleep(2 * UPKEEP_SECONDS + 10)
    expect.equal(slurm.questions(node) - before, {}, "questions in a steady state")

    slurm.without_hooks(node)
    node.root(f"scancel {work.job.id}")
    node.wait_until(f"[ ! -e /run/gres/users/1001/grant.{work.job.id} ]", 120)
    work.expect_gone()
    # One for the missing epilog. The login's cause takes one, and before Slurm 23.11 two.
    questions = about_jobs(slurm.questions(node) - before)
    assert questions in ({"JOB_INFO_SINGLE": 2}, {"JOB_INFO_SINGLE": 3}), questions


@long
def test_a_job_with_no_process_here(node):
    """Under PrologFlags=Alloc, a job that has started no step has no cgroup to be seen."""
    node.policy(QUICK_KILL)
    text = node.root("cat /etc/slurm/slurm.conf").replace("=Contain", "=Alloc")
    slurm.reconfigure(node, {"slurm.conf": text})
    node.root("as-user alice salloc --no-shell --gres=gpu:tesla:1")
    job, = expect.eventually(lambda: grant_ids(node), "the prolog reports the job")
    shell = node.session("alice")
    shell.probe().expect(TESLA)
    before = slurm.questions(node)
    time.sleep(UPKEEP_SECONDS + 10)
    expect.equal(slurm.questions(node) - before, {}, "questions in a steady state")

    slurm.without_hooks(node)
    node.root(f"scancel {job}")
    assert shell.wait(120) != 0, "the login was not cut off"


@long
def test_warning_after_an_extension(node):
    job = slurm.submit(node, "alice", "--gres=gpu:a100:1 --time=1")
    shell = node.session("alice", terminal=True)
    shell.probe().expect(GPUS[0])
    assert "ends in" not in shell.output, "the node is too slow for this test"
    node.root(f"scontrol update JobId={job.id} TimeLimit=3")
    # Half way through: 30 s before the old limit, or 90 s before the new one.
    expect.equal(shell.expect(r"ends in (\w\w)", 150)[1], "1m", "the time left")
