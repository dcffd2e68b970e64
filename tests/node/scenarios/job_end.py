"""When a job ends, its owner lets go of its GRES before anyone else gets them."""

from harness import expect, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA

from ._common import QUICK_KILL, Work, grant_ids

MODE = "slurm"


def test_scancel(node):
    node.policy(QUICK_KILL)
    job, carols = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1,nic:1"),
                                   ("carol", "--gres=gpu:a100:1"))
    shell = node.session("alice", terminal=True)
    bystander = Work(node, "carol", files=GPUS[0], job=carols)
    shell.probe().expect_like(job)
    shell.run("tmux new -d 'sleep infinity </dev/nvidia2'")
    shell.run("(nohup sleep infinity </dev/nvidia2 &>/dev/null &)")
    shell.run("systemd-run --user --quiet sh -c 'exec sleep infinity </dev/nvidia2'")
    shell.hold("/dev/nvidia2", "-s")
    shell.hold("/dev/nic0", "-m")
    node.wait_until('[ "$(fuser /dev/nvidia2 2>/dev/null | wc -w)" -ge 4 ]')

    # The next job on the GPU looks for alice's processes as the first thing that it does.
    node.root(f"as-user bob {slurm.SBATCH} --gres=gpu:tesla:1 "
              f"--wrap 'ps -o stat=,args= -u alice >{SCRATCH}/left; touch {SCRATCH}/looked'")
    node.root(f"scancel {job.id}")
    node.wait_until(f"[ -e {SCRATCH}/looked ]", 90)
    expect.equal(node.try_root(f"grep -v ^Z {SCRATCH}/left").out, "", "alice's processes")
    shell.expect(rf"job {job.id}[^\n]*end")
    assert shell.wait() != 0
    expect.contains(node.refused("alice"), "no running job")
    bystander.expect_intact()

    expect.equal(len(node.events(event="end", grant=job.id)), 1, "entries for the end")
    assert node.events(event="kill", user="alice"), "no kill is in the journal"
    expect.equal(node.events(event="kill", user="carol"), [])
    expect.contains(node.root("gres report"), "alice", "tesla")


def test_one_of_two_slices(node):
    node.policy(QUICK_KILL)
    first = Work(node, gres="gpu:1g.5gb:1", files=GPUS[3])
    second = Work(node, gres="gpu:1g.5gb:1", files=GPUS[4])
    capability = min(GPUS[3])
    doomed = [first.shell.hold(capability, "-s"),
              int(first.shell.run(f"systemd-run --user --quiet --scope hold {capability}"))]
    spared = second.shell.hold(min(GPUS[4]))

    first.job.cancel()
    expect.equal(node.alive(*doomed, spared), {spared}, "holders of capabilities")
    second.expect_intact()
    assert second.job.running(), "the other job was hit"
    expect.equal(grant_ids(node), {second.job.id})
    # The login stays, as its user has another job, but the slice and its cores are gone from it.
    left = first.shell.probe()
    assert left.gres <= GPUS[4] and left.widest <= second.job.view.cpus, left


@long
def test_one_of_two_shards(node):
    node.policy(QUICK_KILL)
    first = Work(node, gres="shard:1", files=GPUS[1])
    bobs = Work(node, "bob", "shard:1", GPUS[1])
    bobs.job.cancel()
    bobs.expect_gone()
    first.expect_intact()

    second = Work(node, gres="shard:1", files=GPUS[1])
    first.job.cancel()
    second.expect_intact()
    assert second.job.running(), "the other job was hit"


@long
def test_time_limit_and_shared_memory(node):
    """Two things that take a long wait: Slurm's look at the clock, and logind's at a logout."""
    node.policy(QUICK_KILL)
    alices, bobs = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"), ("bob", ""))
    bobs_login = node.session("bob")
    work = Work(node, job=alices)
    node.root(f"scontrol update JobId={alices.id} EndTime=now+2")
    node.defer("rm -f /dev/shm/of-the-job")
    node.root(f"as-user bob srun --jobid={bobs.id} --overlap touch /dev/shm/of-the-job")
    bobs_login.probe().expect_like(bobs)
    bobs_login.logout()

    node.wait_until("! loginctl show-user bob", 60)
    node.root("test -e /dev/shm/of-the-job")
    assert bobs.running(), "the logout hit the job"
    alices.ended(90)
    expect.equal(alices.state(), "TIMEOUT")
    work.expect_gone()


@long
def test_cores_leave_an_idle_slice(node):
    """A job with no GRES: its cores must be gone from the fence by the user's next cron job."""
    def fence():
        return node.root("systemctl show -P AllowedCPUs user-1001.slice").strip()

    job = slurm.submit(node, "alice")
    node.probe("alice").expect_like(job)
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd; systemctl stop user-1001.slice")  # no reconcile
    assert fence() != "0-7", "the fence is wider than the job"
    job.cancel()
    expect.equal(fence(), "0-7", "the fence's CPUs")


def test_epilog_without_gresd(node):
    node.policy(QUICK_KILL)
    work = Work(node)
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    work.job.cancel()
    work.expect_gone()


def expect_a_drain(node, before_epilog=lambda job: None):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    let_go = "systemctl kill --signal=USR1 fake-gres"
    node.defer(f"{let_go}; scontrol update NodeName=gpu001 State=RESUME || true")
    holder = int(node.login("alice", f"hold -u {min(TESLA)}"))
    before_epilog(job)
    node.root(f"scancel {job.id}")
    node.wait_until("sinfo -h -n gpu001 -o %T | grep drain", 120)
    expect.equal(node.alive(holder), {holder})
    expect.contains(" ".join(entry["MESSAGE"] for entry in node.journal("-t gresd")), str(holder))

    node.root(let_go)
    expect.eventually(lambda: not grant_ids(node), "the grant ends with its holder", 90)


@long
def test_unkillable_holder_drains_the_node(node):
    """The one fault that may: the GPU must not go to another job."""
    node.policy(QUICK_KILL)
    expect_a_drain(node)


@long
def test_unkillable_holder_that_gresd_meets_first(node):
    """With the longest grace, the epilog has no time for a second one after gresd's."""
    def have_gresd_begin(job):
        node.root(f"sed -i s/State=active/State=ending/ /run/gres/users/*/grant.{job.id}; touch /run/gres/wake")
        expect.eventually(lambda: node.events(event="kill"), "gresd signals the holder")

    node.policy("KillGrace=60s")
    expect_a_drain(node, have_gresd_begin)
