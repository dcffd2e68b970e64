"""gres.conf without devices, where only slurmd knows the indexes; and gres.conf written by us."""

import json
import re

from harness import expect, long, slurm
from harness.layout import GPUS
from harness.node import together

MODE = "slurm"


def slurm_conf_with(node, gres):
    conf = node.root("cat /etc/slurm/slurm.conf")
    return re.sub(r"(?m)^(NodeName=gpu001) Gres=.*", rf"\1 {gres}", conf)


def fake_gpus(*minors):
    """What Slurm's own tests give slurmd in place of NVML's answer. Links= sets the order."""
    return "".join(
        f"a100|8|0-3|{','.join('-1' if other == minor else '0' for other in minors)}|"
        f"/dev/nvidia{minor}\n" for minor in minors)


def expect_slurmds_indexes(node):
    """Returns the files by index."""
    jobs = slurm.submit_all(node, ("alice", "--gres=gpu:1"), ("bob", "--gres=gpu:1"))
    for job, view in zip(jobs, together(node.probe, ["alice", "bob"])):
        view.expect_like(job)
        expect.equal(view.env["GRES_GPUS"], job.view.env["SLURM_JOB_GPUS"], "the index")
    return [job.view.gres - others.view.gres for job, others in zip(jobs, reversed(jobs))]


@long
def test_indexes_are_slurmds(node):
    slurm.reconfigure(node, {"slurm.conf": slurm_conf_with(node, "Gres=gpu:a100:2"),
                             "gres.conf": "AutoDetect=nvml\n",
                             "fake_gpus.conf": fake_gpus(2, 1)})
    expect.equal(expect_slurmds_indexes(node), [GPUS[2], GPUS[1]], "what Slurm gave")

    # No file that gresd reads says that the GPUs are others now; only slurmd's restart does.
    node.write("/etc/slurm/fake_gpus.conf", fake_gpus(1, 0))
    slurm.restart(node)
    expect.equal(expect_slurmds_indexes(node), [GPUS[1], GPUS[0]], "what Slurm gave")

    node.write("/etc/slurm/fake_gpus.conf", "")
    node.try_root("systemctl restart slurmd")
    node.wait_until("grep Problem= /run/gres/node")
    expect.contains(node.refused("alice"), "AutoDetect", "slurmd -G")


@long
def test_slurmd_accepts_our_gres_conf(node):
    def inventory():
        listed = json.loads(node.root("gres inventory --json"))["gres"]
        return [[gres[key] for key in ("name", "index", "type", "count", "files", "cores")]
                for gres in listed]

    before = inventory()
    written = node.root("gres inventory --format=gres.conf")
    expect.equal(written.count("MultipleFiles="), 2, "lines for slices")
    summary = re.search(r"Gres=\S+", written)[0]
    slurm.reconfigure(node, {"slurm.conf": slurm_conf_with(node, summary), "gres.conf": written})
    expect.equal(inventory(), before, "the inventory from our own lines")
    job = slurm.submit(node, "alice", "--gres=gpu:1g.5gb:1,tape:4")
    node.probe("alice").expect(GPUS[3]).expect_like(job)
