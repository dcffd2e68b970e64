"""Tasks of arrays and components of heterogeneous jobs go by the names that squeue shows."""

import json

from harness import expect, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

MODE = "slurm"


def names(node):
    """{name: id} of the running jobs, as squeue has them."""
    return dict(map(str.split, node.root("squeue -h -t running -o '%i %A'").splitlines()))


def test_array(node):
    array = slurm.queue(node, "alice", "--array=1-2 --gres=gpu:a100:1").id
    ids = expect.eventually(lambda: len(found := names(node)) == 2 and found, "both tasks run")
    tasks = {name: slurm.Job(node, "alice", ids[name]).started() for name in ids}
    first, second = f"{array}_1", f"{array}_2"
    expect.contains(node.root("as-user bob gres status"), first, second)
    expect.equal({grant["name"]: grant["id"] for grant in node.status()["grants"]}, ids, "grants")

    shell = node.session("alice", terminal=True)
    expect.contains(shell.expect(r"gres: ([^\n]*)\n")[1], first, second)
    for name, task in tasks.items():
        shell.probe(f"gres run -j {name} --").expect_like(task)
    expect.contains(shell.run(f"gres use {second}"), f"job {second}:")
    node.probe("alice").expect_like(tasks[second])
    expect.contains(shell.run(f"gres use {array}_3", status=1), first, second)


@long
def test_heterogeneous_job(node):
    """Slurm starts one only if each component could have a node of its own."""
    # sinfo shows gpu002 as "mixed" after this job, and a later test waits for "idle".
    node.defer("/opt/node/restart-slurm")
    slurm.start_second_node(node)
    node.root("as-user alice salloc --no-shell --immediate=40 -p both -w gpu002 : "
              "-p both -w gpu001 --gres=gpu:tesla:1")
    ids = names(node)
    second = f"{min(ids.values(), key=int)}+1"

    shell = node.session("alice")
    expect.equal(shell.probe().expect(TESLA).env["GRES_GRANT"], ids[second])
    expect.equal(json.loads(shell.run("gres info --json"))["grants"][0]["name"], second)
    expect.contains(shell.run(f"gres use {second}"), f"job {second}:")
    shell.probe(f"gres run -j {second} --").expect(TESLA)
    expect.equal(shell.run("srun --overlap --het-group=1 printenv SLURM_STEP_GPUS </dev/null")
                 .strip(), "2", "the GPU of a step in the second component")
    shell.run("srun --overlap true </dev/null")


@long
def test_a_job_does_not_pass_for_the_one_it_came_from(node):
    """sbatch hands a login's GRES_GRANT and GRES_GPUS on to the new job."""
    old = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.login("alice", f"{slurm.SBATCH} --gres=gpu:a100:1 --wrap '"
                        f"gres info --json >{SCRATCH}/info;"
                        f" gres run -G1 -- probe >{SCRATCH}/view; touch {SCRATCH}/done'")
    node.wait_until(f"[ -e {SCRATCH}/done ]", 90)
    new = View.of(node.root(f"cat {SCRATCH}/view")).expect(GPUS[0]).env["GRES_GRANT"]
    expect.equal(json.loads(node.root(f"cat {SCRATCH}/info"))["grants"][0]["id"], new)
    assert new != old.id
