"""Which job a login gets when its user has more than one on the node."""

from harness import expect, long, slurm
from harness.view import View

from ._common import QUICK_KILL

MODE = "slurm"


@long
def test_policy_and_the_users_choice(node):
    old, new, bobs = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"),
                                      ("alice", "--gres=gpu:a100:1"), ("bob", "--gres=nic:1"))
    shell = node.session("alice", terminal=True)
    greeting = shell.expect(r"gres: ([^\n]*)\n")[1]
    expect.contains(greeting, f"job {new.id}", "newest", f"gres shell -j {old.id}")
    shell.probe().expect_like(new)
    shell.probe("systemd-run --user --quiet --scope").expect_like(old, new)

    node.policy("Several=oldest")
    node.probe("alice").expect_like(old)
    node.policy("Several=all")
    both = node.probe("alice").expect_like(old, new)
    expect.equal(both.env["CUDA_VISIBLE_DEVICES"], "0,1")

    shell.run(f"gres use {old.id}")
    shell.run(f"gres use {bobs.id}", status=1)
    node.probe("alice").expect_like(old)
    shell.probe().expect_like(new)

    # From a login, from the user's manager and from another job's step.
    for prefix in ("", "systemd-run --user --quiet --scope", f"srun --jobid={new.id} --overlap"):
        entered = shell.probe(f"{prefix} gres run -j {old.id} --").expect_like(old)
        expect.equal(entered.env["SLURM_JOB_ID"], old.id)
    View.of(shell.run(f"echo probe | gres shell -j {old.id}")).expect_like(old)
    assert not View.all_in(shell.run(f"gres run -j {bobs.id} -- probe", status=125))


def test_a_command_needs_only_its_own_job(node):
    node.policy("Several=all", QUICK_KILL)
    used, other = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"), ("alice", "--gres=gpu:a100:1"))
    shell = node.session("alice")
    shell.probe("gres run -G tesla:1 --").expect_like(used)
    holder = int(shell.run("gres run -G tesla:1 -- hold /dev/nvidia2"))

    other.cancel()
    expect.equal(node.alive(holder), {holder}, "the command")
    used.cancel()
    expect.equal(node.alive(holder), set(), "the command")


@long
def test_login_from_a_host_of_one_job(node):
    slurm.start_second_node(node)
    spanning, newer = slurm.submit_all(node, ("alice", "--partition=both --nodes=2"),
                                       ("alice", "--gres=gpu:tesla:1"))
    View.of(node.root("ssh -b gpu002 alice@gpu001 probe")).expect_like(spanning)
    node.probe("alice").expect_like(newer)
