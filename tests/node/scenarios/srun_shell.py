"""The launcher under Slurm: `srun --pty gres shell`, and no leases."""

from harness import expect, long, slurm
from harness.layout import GPUS, GRES_FILES, TESLA
from harness.view import View

from ._common import QUICK_KILL

MODE = "slurm"
INTERACTIVE_STEP = ('LaunchParameters=use_interactive_step\n'
                    'InteractiveStepOptions="--interactive --preserve-env --pty gres shell"\n')


def start(node, command):
    """As from a submit host: srun itself is in no login of alice's."""
    shell = node.session("root", f"as-user alice {command}", terminal=True)
    shell.expect("alice@gpu001", 90)
    return shell


def expect_a_working_terminal(shell):
    shell.send("sh -c 'echo started$?; exec sleep 1000'\n")
    shell.expect("started0")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.send("kill -KILL %1\n")
    shell.resize(31, 111)
    expect.eventually(lambda: "31 111" in shell.run("stty size"), "the new window size")
    shell.send("exit 7\n")
    expect.equal(shell.wait(), 7, "the exit status")


def test_stays_in_a_confined_step(node):
    shell = start(node, "srun --gres=gpu:tesla:1 --pty gres shell")
    view = shell.probe().expect(TESLA)
    expect.contains(view.cgroup, "slurmstepd.scope/", "/step_0/")
    expect.equal(view.env["CUDA_VISIBLE_DEVICES"], "0")

    expect.contains(shell.run("gres reserve -G1", status=1), "salloc")
    expect.contains(shell.run("gres extend $SLURM_JOB_ID 1h", status=1), "scontrol update")
    expect.contains(shell.run("gres release $SLURM_JOB_ID", status=1), "scancel")
    assert not View.all_in(shell.run("gres run --gres=gpu:a100:1 -- probe", status=125))
    expect_a_working_terminal(shell)


@long
def test_confines_what_slurm_does_not(node):
    node.policy(QUICK_KILL)
    slurm.reconfigure(node, {
        "cgroup.conf": "ConstrainCores=yes\nConstrainDevices=no\n",
        "slurm.conf": node.root("cat /etc/slurm/slurm.conf") + INTERACTIVE_STEP,
    })
    job = slurm.submit(node, "alice", "--gres=gpu:a100:2")
    job.view.expect(GRES_FILES)

    # The step's GPU, not all of the job's.
    shell = start(node, f"srun --jobid={job.id} --overlap --gres=gpu:a100:1 --pty gres shell")
    view = shell.probe()
    view.expect(GPUS[int(view.env["SLURM_STEP_GPUS"])], job.view.cpus)
    expect.equal(view.env["CUDA_VISIBLE_DEVICES"], "0")
    step = f"{job.id}.{view.env['SLURM_STEP_ID']}"
    holder = shell.hold(min(view.gres), "-s")
    node.root(f"scancel {step}")
    assert shell.wait() != 0
    expect.eventually(lambda: not node.alive(holder), "the scope ends with its step")
    assert job.running(), "the end of a step hit its job"

    shell = start(node, "salloc --gres=gpu:tesla:1")
    expect.equal(shell.probe().expect(TESLA).env["CUDA_VISIBLE_DEVICES"], "0")
    expect_a_working_terminal(shell)
