"""What a user runs outside a job cannot cost another user's job its memory."""

import json

from harness import expect, in_mode, long, only_on, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._common import MIB, QUICK_KILL
from ._leases import reserve

MODE = "slurm"

SLICE = "/sys/fs/cgroup/user.slice/user-1001.slice"
SERVICE = "systemd-run --user --quiet --scope"
SETUP = "gres setup --exempt hpcadmin"


def fence_limit(node):
    limit = node.root(f"cat {SLICE}/memory.max").strip()
    return None if limit == "max" else int(limit) // MIB


def test_all_of_a_users_work_shares_one_limit(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=200M")
    first, second = node.session("alice"), node.session("alice")
    # Now and then the kernel kills the newcomer too, before its first victim's memory is free.
    fillers = [int(shell.run(f"{prefix} fill 120 2>/dev/null || {prefix} fill 120"))
               for shell, prefix in [(first, ""), (second, ""), (second, SERVICE),
                                     (first, "gres run -G1 --")]]
    expect.equal(node.alive(*fillers), {fillers[-1]}, "what fits into 200M")
    first.probe().expect_like(job)
    assert job.running(), "the job was hurt"

    for prefix in ("", "systemd-run --user --quiet --pipe"):
        expect.equal(first.run(f"{prefix} cat /proc/self/oom_score_adj </dev/null"), "1000\n")
        expect.contains(first.run(f"{prefix} choom -n 0 true </dev/null 2>&1", status=1), "denied")
    expect.equal(node.login("admin", "cat /proc/self/oom_score_adj"), "0\n", "an admin's score")

    expect.equal(json.loads(first.run("gres info --json"))["fence_memory"], 200 * MIB)
    expect.contains(json.loads(first.run("gres explain --json"))["fence"], f"MemoryMax={200 * MIB}")
    fence, = node.status()["fences"]
    assert fence["memory"] == 200 * MIB and fence["memory_used"] > 120 * MIB, fence

    # A command draws on the whole job, and a login only on LoginMemory=.
    node.root(f"kill {fillers[-1]}")
    node.policy("LoginMemory=80M")
    expect.eventually(lambda: fence_limit(node) == 200, "open logins keep their limit")
    first.logout(), second.logout()
    node.root("systemctl kill --kill-who=main --signal=HUP gresd")
    shell = node.session("alice")
    expect.eventually(lambda: shell.probe(SERVICE).memory == 80 * MIB, "the fence has 80M", 90)
    expect.equal(shell.probe("gres run --").memory, 200 * MIB, "a command's limit")


@long
def test_logins_go_before_any_job(node):
    bobs = slurm.submit(node, "bob", "--gres=gpu:a100:1 --mem=1200M")
    slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=600M")
    step = f"as-user bob srun --jobid={bobs.id} --overlap sh -c 'fill 1000; sleep infinity'"
    node.root(f"{step} >{SCRATCH}/step 2>&1 & await 120 'grep -q ^[0-9] {SCRATCH}/step'")
    in_job = int(node.root(f"cat {SCRATCH}/step"))
    in_login = int(node.session("alice").run("fill 450", seconds=120))

    node.defer("pkill -u root fill; true")
    free = int(node.root("awk '/MemAvailable/ { print $2 }' /proc/meminfo")) // 1024
    ballast = int(node.root(f"choom -n -1000 fill {free + 300}", seconds=300))
    expect.equal(node.alive(in_job, in_login, ballast), {in_job, ballast}, "who has survived")
    node.root(f"kill {ballast}")


@long
def test_the_end_of_one_job_kills_no_work_in_another(node):
    node.policy(QUICK_KILL)
    large = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=400M")
    shell = node.session("alice", terminal=True)
    leftover = int(shell.run("fill 250"))
    small = slurm.submit(node, "alice", "--gres=gpu:a100:1 --mem=150M")
    work = int(shell.run(f"gres run -j {small.id} -- fill 80"))
    expect.equal(fence_limit(node), 550, "the fence of both jobs")

    shell.seen = 0
    large.cancel()
    shell.expect(f"job {large.id} has ended.*gres shell -j {small.id}")
    expect.equal(node.alive(work, leftover), {work, leftover}, "what lives on")
    node.root(f"kill {leftover}; await 10 '! kill -0 {leftover}'; "
              "systemctl kill --kill-who=main --signal=HUP gresd")
    expect.eventually(lambda: fence_limit(node) == 150, "the fence comes down")
    expect.equal(shell.probe().expect_like(small).memory, 150 * MIB, "the open login's limit")
    expect.equal(node.alive(work), {work}, "the other job's work")

    # The limit of a job that is over does not stay on its login either.
    larger = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=500M")
    small.cancel()
    expect.eventually(lambda: shell.probe().memory == 500 * MIB, "the login has the new limit")
    shell.probe().expect_like(larger)


@in_mode("none")
@long
def test_shared_memory(node):
    node.defer("systemctl daemon-reload")
    node.policy("SharedMemory=100M", "Match User=bob SharedMemory=10%")
    node.write("/etc/systemd/system/user-1003.slice.d/site.conf", "[Slice]\nMemoryMax=70M\n")
    node.root("rm -rf /run/gres/users/1003 /run/systemd/system.control/user-1003.slice.d; "
              "systemctl daemon-reload")
    shell = node.session("alice")
    shell.run("fill 150", status=1)
    shell.run("kill $(fill 50)")
    total = int(node.root("awk '/MemTotal/ { print $2 }' /proc/meminfo")) * 1024
    assert abs(node.probe("bob").memory - total / 10) < MIB, "bob's limit is not 10%"
    expect.equal(node.probe("carol").memory, 70 * MIB, "the site's own, lower limit")

    reserve(node, "alice", "-G tesla:1 --mem=200M")
    expect.equal(shell.probe().expect(TESLA).memory, 300 * MIB, "the limit with a lease")
    reserve(node, "alice", "-G a100:1")
    limit = shell.probe().expect(TESLA | GPUS[0]).memory
    assert abs(limit - 300 * MIB - total / 4) < MIB, "a lease without --mem does not add its share"


def pane(shell, name):
    path = f"{SCRATCH}/{name}"
    shell.run(f"tmux -L {name} new -d 'sleep 2; probe >{path}; sleep infinity'")
    shell.node.wait_until(f"[ -s {path} ]")
    return View.of(shell.node.root(f"cat {path}"))


@only_on("trixie", "forky")
def test_tmux_panes_stay_with_their_server(node):
    slurm.submit(node, "alice", "--gres=gpu:a100:1 --mem=300M")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=100M")
    node.defer(SETUP)
    node.root("gres setup --undo")
    early = node.session("alice")  # which starts her manager
    expect.contains(pane(early, "before").cgroup, "tmux-spawn-")

    node.root(SETUP)
    shell = node.session("alice")
    inside = pane(shell, "during").expect_like(job)
    expect.equal((inside.cgroup, inside.memory, inside.env["SLURM_JOB_ID"]),
                 (shell.probe().cgroup, 100 * MIB, job.id), "the pane")
    expect.contains(pane(node.session("admin"), "exempt").cgroup, "tmux-spawn-")

    node.root("gres setup --undo && ! ls /etc/systemd/user/tmux-spawn-*")
    names = (f"after{number}" for number in range(100))
    expect.eventually(lambda: "tmux-spawn-" in pane(shell, next(names)).cgroup,
                      "panes move again, once her manager has reloaded")
