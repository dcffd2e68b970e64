"""Shares of a GPU's memory under the kernel's dmem controller. Sizes are in MiB."""

from harness import expect, in_mode, slurm

from ._common import QUICK_KILL
from ._driver import load_driver
from ._leases import Command, await_no_lease, gres, reserve, submit
from .in_job import IN_STEP

MODE = "none"
SUITES = ("dmem",)

GIB = 1024
CARD = 80 * GIB
USABLE = CARD - 512  # the stand-in driver keeps the rest
CONTEXT = 768
SLURM_SHARD = CARD // 4
# What the user's service manager starts is under the fence alone.
SERVICE = "systemd-run --user --quiet --pipe"


def limit(*gibs):
    """Of these shares together."""
    return sum(gib * GIB + CONTEXT for gib in gibs)


def expect_room(shell, mib, prefix="", gpu=0):
    """The kernel grants this much, and refuses one MiB more."""
    output = shell.run(f"{prefix} vidmem {gpu} </dev/null")
    expect.equal(int(output.split()[-1]), mib, f"the room of {shell.user}'s {prefix or 'login'}")


def room_of_run(node, user, request, gpu=0):
    return int(node.root(f"as-user {user} gres run {request} -- vidmem {gpu}"))


def release(node, lease):
    node.root(f"gres release {lease}")
    await_no_lease(node, lease)


def test_runs_keep_to_their_shares(node):
    load_driver(node)
    greedy = Command(node, "alice", "--index=0 --gpu-mem=8G",
                     f"vidmem 0 {limit(8)}; echo left $(vidmem 0); exec sleep infinity")
    expect.contains(greedy.says("^left").output(), "left 0\n")
    expect.equal(room_of_run(node, "bob", "--index=0 --gpu-mem=70G"), limit(70), "bob's room")

    run = submit(node, "carol", "--index=0 --gpu-mem=4G", "vidmem 0")
    expect.equal(gres(node, "carol", f"wait {run}").status, 0, "the status of the submitted run")
    expect.equal(int(gres(node, "carol", f"logs {run}").out), limit(4), "its room")

    both = node.root("as-user dave gres run --index=1,2 --gpu-mem=2G sh -c 'vidmem 1; vidmem 2'")
    expect.equal(both.split(), [str(limit(2))] * 2, "the room on each of two GPUs")


def test_logins_in_a_reservation(node):
    load_driver(node, autodetect=False)
    reserve(node, "alice", "--index=0 --gpu-mem=8G")
    for _ in range(2):  # a limit goes with its cgroup
        node.root("systemctl stop user-1001.slice")
        expect.equal(int(node.login("alice", "vidmem 0")), limit(8), "a first login's room")

    alice, bob = node.session("alice"), node.session("bob")
    alice.run(f"vidmem 0 {5 * GIB}")
    expect_room(alice, limit(8) - 5 * GIB, SERVICE)
    expect.equal(int(node.login("alice", "vidmem 0")), limit(8) - 5 * GIB, "another login's room")
    bob.run("gres reserve --index=0 --gpu-mem=60G")
    expect_room(bob, limit(60))


def test_shards(node):
    load_driver(node, autodetect=False)
    reserve(node, "alice", "--gres=shard:1")
    alice = node.session("alice")
    alice.run(f"vidmem 1 {USABLE // 4}")
    expect_room(alice, 0, gpu=1)
    expect.equal(room_of_run(node, "bob", "--gres=shard:3", 1), USABLE // 4 * 3, "bob's room")


def test_limits_outlast_reloads_and_restarts(node):
    load_driver(node, autodetect=False)
    reserve(node, "alice", "--index=0 --gpu-mem=8G")
    login = node.session("alice")
    command = node.session("alice", "gres run --index=0 --gpu-mem=2G bash 2>&1")
    for upset in ("true", "systemctl daemon-reload", "systemctl daemon-reexec",
                  "systemctl restart gresd",
                  # systemd then writes the controllers of the cgroups above anew.
                  "systemd-run --quiet --wait --slice=user -p CPUQuota=50% true"):
        node.root(upset)
        expect_room(command, limit(2))
        expect_room(login, limit(8, 2), SERVICE)


def test_two_leases_of_one_user_and_their_ends(node):
    node.policy(QUICK_KILL)
    load_driver(node, autodetect=False)
    alice = node.session("alice")
    large, small = (alice.run(f"gres reserve --index=0 --gpu-mem={size}").split()[-1]
                    for size in ("8G", "2G"))
    expect_room(alice, limit(8, 2), SERVICE)
    expect_room(alice, limit(8), f"gres run -j {large} --")
    expect_room(alice, limit(2), f"gres run -j {small} --")

    release(node, large)
    expect_room(alice, limit(2), SERVICE)
    expect_room(alice, limit(2))

    release(node, small)
    expect_room(alice, CARD, "gres run --index=0 --")
    alice.run("gres reserve --index=0")
    expect_room(alice, CARD, SERVICE)
    expect_room(alice, CARD)


def test_advisory_sets_no_limit(node):
    load_driver(node, autodetect=False)
    expect.equal(room_of_run(node, "alice", "--gres=shard:1", 1), USABLE // 4, "the default")
    node.policy("GpuMemory=advisory")
    expect.equal(room_of_run(node, "alice", "--gres=shard:1", 1), CARD, "a shard's room")
    reserve(node, "bob", "--index=0 --gpu-mem=8G")
    expect.equal(int(node.login("bob", "vidmem 0")), CARD, "a login's room")


def capped_job(node, user, shards):
    """As under Slurm 26.11, the job's cgroup has its limit before anything runs in it."""
    job = slurm.queue(node, user, f"--hold --gres=shard:{shards} --mem=300M")
    node.root(" && ".join([
        "cd /sys/fs/cgroup",
        *(f"echo +dmem >cgroup.subtree_control && mkdir -p {name} && cd {name}"
          for name in ("system.slice", "gpu001_slurmstepd.scope", f"job_{job.id}")),
        f"echo nvidia/0000:02:00/vidmem {shards * SLURM_SHARD << 20} | tee dmem.max dmem.min",
        f"scontrol release {job.id}"]))
    job.started()
    step = node.root(f"as-user {user} srun --jobid={job.id} --overlap vidmem 1")
    expect.equal(int(step), shards * SLURM_SHARD, "the room of the job itself")
    return job


@in_mode("slurm")
def test_slurm_login_beside_a_capped_job(node):
    node.policy(QUICK_KILL)
    load_driver(node, autodetect=False)
    one = capped_job(node, "alice", 1)
    expect.equal(int(node.login("alice", "vidmem 1")), SLURM_SHARD, "a first login's room")
    shell = node.session("alice")
    expect.contains(shell.probe().cgroup, "/user-1001.slice/")
    expect_room(shell, SLURM_SHARD, SERVICE, 1)

    two = capped_job(node, "alice", 2)
    expect_room(shell, 2 * SLURM_SHARD, f"gres run -j {two.id} --", 1)
    expect_room(shell, SLURM_SHARD, f"gres run -j {one.id} --", 1)
    expect_room(shell, SLURM_SHARD, gpu=1)
    expect_room(shell, 3 * SLURM_SHARD, SERVICE, 1)
    two.cancel()
    expect_room(shell, SLURM_SHARD, SERVICE, 1)


@in_mode("slurm")
def test_slurm_job_that_starts_after_the_service_manager(node):
    load_driver(node, autodetect=False)
    slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    shell = node.session("alice")
    expect_room(shell, CARD, SERVICE, 2)
    capped_job(node, "alice", 1)
    # No login has asked for the new job, so the fence need not let its GPU through yet.
    output = shell.run(f"{SERVICE} vidmem 1 </dev/null", status=None)
    assert "not permitted" in output or int(output) == SLURM_SHARD, f"a service's room: {output}"
    expect.equal(int(node.login("alice", "vidmem 1")), SLURM_SHARD, "a login's room")
    expect_room(shell, SLURM_SHARD, SERVICE, 1)


@in_mode("slurm")
def test_slurm_login_before_the_controller_has_answered(node):
    """The prolog names only the GPU, so nothing but the cgroup says that the job has a part."""
    node.preserve("/usr/local/down")
    for tool in ("squeue", "scontrol"):
        node.write(f"/usr/local/down/{tool}",
                   "#!/bin/sh\necho Unable to contact slurm controller >&2; exit 1\n", "755")
    load_driver(node, autodetect=False)
    node.policy("SchedulerPath=/usr/local/down")
    job = capped_job(node, "alice", 1)
    expect.equal(int(node.login("alice", "vidmem 1")), SLURM_SHARD, "a login's room")
    expect.contains(node.events(event="admit")[-1]["MESSAGE"], f"job {job.id}: gpu 1")


@in_mode("slurm")
def test_slurm_login_inside_a_capped_job(node):
    node.policy("Scope=job")
    load_driver(node, autodetect=False)
    capped_job(node, "alice", 1)
    shell = node.session("alice")
    expect.contains(shell.probe().cgroup, IN_STEP)
    expect_room(shell, SLURM_SHARD, gpu=1)
    expect_room(shell, SLURM_SHARD, SERVICE, 1)


@in_mode("slurm")
def test_slurm_jobs_without_a_cap_get_none(node):
    node.policy(QUICK_KILL)
    load_driver(node, autodetect=False)
    # This login keeps alice's slice, and with it any limit that is not lifted.
    slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    shell = node.session("alice")
    expect_room(shell, CARD, gpu=2)
    capped = capped_job(node, "alice", 1)
    expect_room(shell, SLURM_SHARD, f"gres run -j {capped.id} --", 1)
    capped.cancel()

    for request in ("shard:1", "gpu:a100:2"):
        job = slurm.submit(node, "alice", f"--gres={request}")
        expect.equal(int(node.login("alice", "vidmem 1")), CARD, f"a login's room with {request}")
        expect_room(shell, CARD, SERVICE, 1)
        job.cancel()
