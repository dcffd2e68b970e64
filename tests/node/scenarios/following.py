"""A login follows its job: it stops with it, knows its limit, and hears why it ends."""

import json

from harness import expect, long, only_on, slurm
from harness.layout import SCRATCH
from harness.view import View

from ._common import QUICK_KILL

MODE = "slurm"

FRESH_SECONDS = 30  # for which a time limit is not asked for again


def terminal(node, job):
    """An interactive login that gresd has begun to follow."""
    shell = node.session(job.user, terminal=True)
    shell.view = shell.probe().expect_like(job)
    node.wait_until(f"grep -q Followed=1 /run/gres/users/*/grant.{job.id}")
    node.machine.await_idle()  # the record comes before the worker that watches
    return shell


def await_frozen(node, view, frozen):
    node.wait_until(f"grep -x 'frozen {int(frozen)}' /sys/fs/cgroup{view.cgroup}/cgroup.events")


def suspend_the_newer(node, scope):
    node.policy(f"Scope={scope}", QUICK_KILL)
    older, newer = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"),
                                    ("alice", "--gres=gpu:a100:1"))
    shell = terminal(node, newer)
    node.root(f"scontrol suspend {newer.id}")
    await_frozen(node, shell.view, True)

    other = node.session("alice")
    other.probe().expect_like(older)
    expect.contains(node.root("gres explain --user alice"), f"job {older.id}: gpu 2",
                    f"job {newer.id} is suspended")
    expect.contains(other.run(f"gres run -j {newer.id} true", status=125), "is suspended")
    expect.equal(other.probe("systemd-run --user --quiet --scope").widest, older.view.widest,
                 "the CPUs of the fence")
    expect.equal({grant["id"]: grant["suspended"] for grant in node.status()["grants"]},
                 {older.id: False, newer.id: True}, "what is suspended")

    node.root(f"scontrol resume {newer.id}")
    shell.probe().expect_like(newer)
    node.probe("alice").expect_like(newer)
    return older, newer, shell


def test_suspension_beside_the_job(node):
    older, newer, shell = suspend_the_newer(node, "auto")
    expect.contains(shell.output, f"job {newer.id} is suspended")

    older.cancel()
    node.root(f"scontrol suspend {newer.id}")
    await_frozen(node, shell.view, True)
    expect.contains(node.refused("alice"), f"job {newer.id} is suspended")
    expect.equal(node.try_root("gres explain --user alice").status, 1, "the status of explain")
    newer.cancel()
    shell.expect("has ended: the job was cancelled")
    assert shell.wait() != 0, "the login was not cut off"


@long
def test_suspension_in_the_job_and_in_an_own_scope(node):
    for scope in ("job", "own"):
        for job in suspend_the_newer(node, scope)[:2]:
            job.cancel()


@long
def test_audit_mode_thaws(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    shell = terminal(node, job)
    node.root(f"scontrol suspend {job.id}")
    await_frozen(node, shell.view, True)
    node.policy("Mode=audit")
    shell.run("true")


def expect_told(node, cause, end, options="", scopes=("auto", "job")):
    """One job with a terminal under each scope. `end` is a command, with %j for the job."""
    job = slurm.submit(node, "alice", f"--gres=gpu:tesla:1 {options}")
    shells = []
    for scope in scopes:
        node.policy(f"Scope={scope}", QUICK_KILL)
        shells.append(terminal(node, job))
    node.root(end.replace("%j", job.id))
    for shell in shells:
        expect.equal(shell.expect(rf"job {job.id} has ended: ([^\n;]*)", 150)[1], cause)
        assert shell.wait() != 0, "the login was not cut off"
    node.wait_until(f"[ ! -e /run/gres/users/1001/grant.{job.id} ]")
    expect.equal(node.events(event="end", grant=job.id)[-1]["GRES_REASON"], cause)
    job.cancel()
    return shells


def test_told_of_a_cancellation(node):
    expect_told(node, "the job was cancelled", "scancel %j")


@long
def test_told_of_other_ends(node):
    expect_told(node, "the job was requeued", "scontrol requeuehold %j")
    expect_told(node, "the job reached its time limit", "scontrol update JobId=%j TimeLimit=1")
    expect_told(node, "the job is over", "scancel --batch --signal=USR1 %j")


@only_on("bookworm", "trixie")
def test_told_of_a_signal_that_ends_the_extern_step(node):
    node.policy("Scope=job")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    shell = terminal(node, job)
    node.root(f"scancel --signal=USR1 {job.id}")
    shell.expect(f"job {job.id} got a signal")
    assert shell.wait() != 0 and job.running(), "the step has not ended by itself"


@long
def test_told_that_memory_ran_out(node):
    node.write("/opt/node/job", node.root("cat /opt/node/job").replace(
        "exec sleep infinity", f"until [ -e {SCRATCH}/go ]; do sleep 1; done; exec tail /dev/zero"),
        "755")
    expect_told(node, "the job ran out of memory", f"touch {SCRATCH}/go", "--mem=100M")


@long
def test_the_epilog_tells_while_gresd_is_down(node):
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    expect_told(node, "the job was cancelled", "systemctl mask --runtime --now gresd; scancel %j",
                scopes=["auto"])


@long
def test_a_preemption_and_its_grace(node):
    slurm.reconfigure(node, {"slurm.conf": node.root("cat /opt/node/slurm.conf") + (
        "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
        "PartitionName=low Nodes=gpu001 PriorityTier=0 GraceTime=25 PreemptMode=CANCEL\n"
        "PartitionName=again Nodes=gpu001 PriorityTier=0 PreemptMode=REQUEUE\n")})
    urgent = f"as-user bob {slurm.SBATCH} --gres=gpu:tesla:1 --wrap true"
    shell, = expect_told(node, "the job was preempted", urgent, "--partition=low", ["auto"])
    expect.contains(shell.output, "is preempted, and ends in")
    node.policy("Scope=job")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --partition=low")
    shell = terminal(node, job)
    node.root(urgent)
    shell.expect(f"job {job.id} is preempted")
    job.cancel()
    expect_told(node, "the job was preempted and requeued", urgent, "--partition=again")


@long
def test_a_changed_limit(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --time=60")
    shell = terminal(node, job)
    node.root(f"scontrol update JobId={job.id} TimeLimit=180; sleep {FRESH_SECONDS}")
    before = slurm.questions(node)
    node.session("alice", terminal=True).expect(r"2h5\dm left")
    node.status()
    node.probe("alice")
    expect.equal((slurm.questions(node) - before)["JOB_INFO_SINGLE"], 1, "the questions")

    node.root(f"sleep {FRESH_SECONDS}; scontrol update JobId={job.id} TimeLimit=2")
    assert json.loads(node.root("as-user bob gres status --json"))["grants"][0]["time_left"] < 120
    shell.expect(f"job {job.id} ends in")


@long
def test_the_job_with_the_most_time_left(node):
    node.policy("Several=longest")
    jobs = slurm.submit_all(node, *[("alice", f"--gres={gres} --time={minutes}") for gres, minutes
                                    in [("gpu:a100:1", 30), ("gpu:tesla:1", 90), ("nic:1", 60)]])
    node.probe("alice").expect_like(jobs[1])


@long
def test_a_connection_that_outlives_its_job(node):
    node.policy(QUICK_KILL)
    first, second = slurm.submit_all(node, ("alice", "--gres=gpu:a100:1"),
                                     ("alice", "--gres=gpu:tesla:1"))
    ssh = f"ssh -oControlPath={SCRATCH}/master alice@gpu001"
    node.defer(f"{ssh} -Oexit 2>/dev/null || true")
    node.root(f"{ssh} -MNf </dev/null &>/dev/null")
    new_shell = f"echo 'probe; exit' | {ssh} -tt"
    expect.equal(View.of(node.root(new_shell)).expect_like(second).env["SLURM_JOB_ID"], second.id)

    second.cancel()
    output = node.root(new_shell)
    expect.contains(output, f"{second.id} has ended", f"the variables of {first.id}")
    view = View.of(output).expect(first.view.gres)
    expect.equal((view.env["SLURM_JOB_ID"], view.env["SLURM_JOB_GPUS"]),
                 (first.id, first.view.env["SLURM_JOB_GPUS"]), "the variables")
