"""Many logins at once, and logins that race the end of their grant. STRESS=full runs more."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from harness import expect, in_mode, long, slurm
from harness.layout import TESLA
from harness.node import together
from harness.view import View

from ._common import FULL, QUICK_KILL

MODE = "slurm"
AT_ONCE = 100 if FULL else 10
# For jobs, and again for leases.
ROUNDS, PER_ROUND = (25, 10) if FULL else (1, 5)


def gresd_descriptors(node):
    """gresd's pid, so that a restart is seen, and the least of some counts: a worker takes two."""
    return node.root("pid=$(systemctl show -P MainPID gresd); echo $pid $(for _ in 1 2 3 4; do "
                     "await 90 \"! pgrep -P $pid\" >&2; ls /proc/$pid/fd | wc -l; sleep 0.2; "
                     "done | sort -n | head -n 1)").split()


def expect_nothing_left(node, descriptors):
    node.wait_until("! ls -d /sys/fs/cgroup/user.slice/user-100?.slice/*.scope 2>&-", 120)
    # The record of a login that had no grant goes at the next reconcile, up to a minute away.
    node.root("systemctl kill --kill-whom=main -s HUP gresd")
    node.wait_until("! ls -d /run/gres/users/*/{scope,grant}.* /run/gres/users/*/.draft* "
                    "2>/dev/null | grep .", 120)
    node.wait_until("! systemctl list-units --all --plain --no-legend 'gres-*' | grep .")
    expect.eventually(lambda: gresd_descriptors(node) == descriptors,
                      f"gresd's pid and descriptors are {descriptors} again")


@long
def test_at_once(node):
    descriptors = gresd_descriptors(node)
    jobs = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"), ("bob", "--gres=gpu:1g.5gb:1"))
    # carol has no job.
    owners = [[*jobs, None][n % 3] for n in range(AT_ONCE)]
    results = together(lambda job: node.try_login(job.user if job else "carol", "probe",
                                                  seconds=900), owners)
    admitted = 0
    for job, result in zip(owners, results):
        for view in View.all_in(result.out):
            assert job, "carol got in"
            view.expect_like(job)
            admitted += 1
    print(f"    {admitted} of {AT_ONCE - AT_ONCE // 3} logins with a job were admitted")
    assert admitted, "every login was refused"
    for job in jobs:
        node.probe(job.user).expect_like(job)
        job.cancel()
    expect_nothing_left(node, descriptors)


def race(node, start_grant):
    """`start_grant` gives alice the tesla, and returns the function that takes it away."""
    descriptors = gresd_descriptors(node)
    chance = random.Random(1)
    admitted = 0

    def attempt(delay):
        time.sleep(delay)
        return node.try_login("alice", "probe; hold -s /dev/nvidia2", seconds=300)

    end_grant = start_grant()
    began = time.monotonic()
    View.of(attempt(0).out).expect(TESLA)
    head_start = time.monotonic() - began
    for number in range(ROUNDS):
        end_grant = start_grant() if number else end_grant
        with ThreadPoolExecutor(PER_ROUND) as pool:
            results = pool.map(attempt, [chance.uniform(0, head_start) for _ in range(PER_ROUND)])
            time.sleep(head_start)
            end_grant()
            expect.equal(node.try_root("fuser /dev/nvidia2").out, "", "holders at the end")
            views = [view for result in results for view in View.all_in(result.out)]
        expect.equal(node.try_root("fuser /dev/nvidia2").out, "", "holders that came late")
        assert all(view.gres <= TESLA for view in views), views
        in_time = sum(view.gres == TESLA for view in views)
        admitted += in_time
        # Aims the end at the middle of the crowd, so that it falls into each step of a login.
        head_start *= 1.3 - 0.6 * in_time / PER_ROUND
    print(f"    {admitted} of {ROUNDS * PER_ROUND} racing logins had the GPU before the end")
    assert not FULL or 0 < admitted < ROUNDS * PER_ROUND, "the logins did not race the end"
    expect_nothing_left(node, descriptors)


@long
def test_racing_the_end_of_jobs(node):
    node.policy(QUICK_KILL)
    race(node, lambda: slurm.submit(node, "alice", "--gres=gpu:tesla:1").cancel)


@in_mode("none")
@long
def test_racing_the_end_of_leases(node):
    def reserve():
        lease = node.root("as-user alice gres reserve --gres=gpu:tesla:1").split()[0]
        return lambda: node.root(f"gres release {lease}")

    node.policy(QUICK_KILL)
    race(node, reserve)
