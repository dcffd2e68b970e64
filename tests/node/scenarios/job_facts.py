"""What is shown of a job is what Slurm gave it, and is shown only to those who may see it."""

import json

from harness import expect, long, slurm
from harness.layout import SCRATCH, TESLA

from ._crowd import run_array

MODE = "slurm"


def history(node):
    """By the name that squeue shows."""
    listed = json.loads(node.root("journalctl --sync; gres history --json --since 1h"))
    return {entry["name"]: entry for entry in listed["grants"]}


def run_unseen(node, user, options, command="sleep 3"):
    """Returns the id of a job that has come and gone without a login, or a look at the node."""
    job = node.root(f"as-user {user} {slurm.SBATCH} {options} --wrap '{command}'").strip()
    node.wait_until(f'[ -z "$(squeue -h -j {job})" ]', 300)
    return job


def test_history_of_jobs_that_nobody_logs_in_to(node):
    shards = run_unseen(node, "alice", "--gres=shard:3,tape:2", "true")
    whole = run_unseen(node, "bob", "--exclusive --gres=gpu:a100:1")
    entries = history(node)
    expect.equal(entries[shards]["gres"], "3 shard of gpu 1 (a100), 2 tape")
    expect.equal(entries[whole]["gpus"], "0-4", "the GPUs of an exclusive job")
    expect.equal(node.events(event="end", grant=shards)[0]["GRES_USAGE"], "a100:3/4")


@long
def test_history_of_slices_several_types_and_an_instant_job(node):
    mixed = run_unseen(node, "alice", "--gres=gpu:1g.5gb:1,gpu:tesla:1,nic:1")
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    whole = run_unseen(node, "bob", "--exclusive --gres=gpu:a100:1", "true")
    shards = run_unseen(node, "bob", "--gres=shard:2", "true")
    node.root("systemctl unmask --runtime gresd; systemctl start gresd")
    entries = history(node)
    expect.equal((entries[mixed]["gpus"], entries[whole]["gpus"]), ("2-3", "0-4"), "the GPUs")
    expect.contains(entries[mixed]["gres"], "nic 0")
    expect.equal(entries[shards]["gres"], "2 shard of gpu 1 (a100)")


def test_a_first_login_asks_nothing(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.wait_until(f"grep -q State=active /run/gres/users/1001/grant.{job.id}")
    before = slurm.questions(node)
    shell = node.session("alice", terminal=True)
    shell.expect(r"gpu 2 \(tesla\).* 5\dm\w* left")
    shell.probe().expect_like(job)
    expect.equal(slurm.questions(node) - before, {}, "the questions")


@long
def test_an_array_costs_one_call_for_each_task(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.session("alice").probe().expect_like(job)
    before = slurm.questions(node)
    array = run_array(node, "alice", 20)
    asked = slurm.questions(node) - before
    assert sum(asked.values()) <= 20, asked
    entries = history(node)
    for task in range(1, 21):
        assert entries[f"{array}_{task}"]["gpus"] in ("0", "1"), entries[f"{array}_{task}"]


@long
def test_a_login_during_the_prolog(node):
    node.write("/etc/slurm/slow-prolog", "#!/bin/sh\n/etc/gres/slurm-hook || exit\n"
               f"until [ -e {SCRATCH}/go ]; do sleep 0.5; done\n", "755")
    text = node.root("cat /opt/node/slurm.conf")
    slurm.reconfigure(node, {"slurm.conf": text.replace("Prolog=/etc/gres/slurm-hook",
                                                        "Prolog=/etc/slurm/slow-prolog")})
    node.defer(f"touch {SCRATCH}/go")
    job = slurm.queue(node, "alice", "--gres=gpu:tesla:1")
    node.wait_until(f"[ -e /run/gres/users/1001/grant.{job.id} ]")
    shell = node.session("alice")
    shell.probe().expect(TESLA)
    node.root(f"systemctl restart gresd; touch {SCRATCH}/go")
    shell.probe().expect_like(job.started())


@long
def test_private_jobs(node):
    text = node.root("cat /opt/node/slurm.conf")
    slurm.reconfigure(node, {"slurm.conf": f"PrivateData=jobs,usage\n{text}"})
    slurm.end_jobs_first(node)
    node.root("scontrol show config | grep -i 'PrivateData.*jobs'")
    hers, his = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"),
                                 ("bob", "--gres=gpu:a100:1"))
    node.session("alice").hold("/dev/nvidia2")
    shell = node.session("bob")
    shell.probe().expect_like(his)

    commands = ["status", "status --json", "topo", "topo --json", "topo --svg", "metrics", "info",
                "history", "report", "check", "explain"]
    shown = shell.run("; ".join(f"gres {command} | cat" for command in commands), seconds=180)
    records = shell.run("grep -r . /run/gres /run/gres/users/100{1,2}/ 2>/dev/null", status=None)
    for text in (shown, records):
        assert "alice" not in text and "=1001" not in text, text
        expect.contains(text, "bob")
    expect.contains(shell.run("gres explain --user alice", status=1), "jobs are private")
    expect.contains(shell.run(f"cat /run/gres/users/1001/grant.{hers.id}", status=1), "denied")

    status = json.loads(shell.run("gres status --json"))
    expect.equal([grant["id"] for grant in status["grants"]], [his.id], "the jobs that bob sees")
    tesla = status["gres"][2]
    expect.equal((tesla["free"], tesla["holders"]),
                 (0, [{"grant": None, "user": None, "count": 1}]))
    expect.equal(len(node.status()["grants"]), 2, "the jobs that root sees")
    assert "alice" not in node.root("gres metrics"), "root's metrics are for anyone to read"
