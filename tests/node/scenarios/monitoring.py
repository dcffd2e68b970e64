"""What a fleet's tools read: gres history, gres metrics and gres check --quiet."""

import csv
import json

from harness import expect, in_mode, slurm
from harness.layout import POLICY

from ._driver import STATE, load_driver, work
from ._leases import Command, await_no_lease, gres, refused, reserve
from ._metrics import metrics

MODE = "none"


def test_history(node):
    since = f"--since @{node.root('sleep 1; date +%s').strip()}"

    def history(user, options=""):
        listed = json.loads(node.root(f"as-user {user} gres history --json {since} {options}"))
        return {grant["id"]: (grant["user"], grant["gpus"], grant["state"], grant["reason"])
                for grant in listed["grants"]}

    expired = reserve(node, "alice", "-G tesla:1 -t 1s")
    await_no_lease(node, expired)
    live, shards = reserve(node, "bob", "-G tesla:1"), reserve(node, "alice", "--gres=shard:2")
    node.root(f"gres release {shards}; journalctl --sync")

    on_tesla = history("root", "--index 2")
    expect.equal(list(on_tesla), [expired, live], "who had GPU 2")
    expect.equal(on_tesla[live], ("bob", "2", "live", None))
    expect.contains(on_tesla[expired][3], "time")
    expect.equal(list(history("root", "--user alice --index 0-1")), [shards])
    expect.equal(list(history("alice")), [expired, shards], "what alice sees")
    refused(node, "alice", "history --user bob", 1, "only root")
    expect.contains(gres(node, "bob", f"history -u bob {since}").out, "still held", "gpu 2 (tesla)")
    for command, column, value in (("history", "state", "live"), ("report", "type", "tesla")):
        rows = csv.DictReader(gres(node, "bob", f"{command} --csv {since}").out.splitlines())
        expect.equal([(row["user"], row[column]) for row in rows], [("bob", value)], command)


def test_metrics(node):
    load_driver(node, autodetect=False)
    node.policy("Match User=dave NoGrant=deny")
    node.defer("gres resume nic:1; true")
    before = metrics(node)['gres_refused_logins_total{reason="no_grant"}']
    reserve(node, "alice", "-G tesla:1")
    Command(node, "bob", "-G tesla:1").waits()
    work(node.session("admin"), "1")
    node.root(f"gres drain nic:1 --reason=cable; echo 40 >{STATE}/load.2")
    node.refused("dave")

    node.root("journalctl --sync")
    tesla = 'name="gpu",index="2",type="tesla"'
    expected = {"gres_up": 1, "gres_logins_enforced": 1, f'gres_held{{{tesla},user="alice"}}': 1,
                f"gres_free{{{tesla}}}": 0, f"gres_gpu_load_ratio{{{tesla}}}": 0.4,
                "gres_queue_length": 1, "gres_stray_processes": 1,
                'gres_out_of_service{name="nic",index="1",type="",state="drained"}': 1,
                'gres_refused_logins_total{reason="no_grant"}': before + 1}
    for _ in range(2):
        found = metrics(node)
        expect.equal({name: found.get(name) for name in expected}, expected, "the metrics")

    node.preserve("/etc/pam.d/sshd")
    node.root("sed -i /pam_gres.so/d /etc/pam.d/sshd")
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    found = metrics(node)
    expect.equal((found["gres_up"], found["gres_logins_enforced"]), (0, 0), "gresd and sshd")


@in_mode("slurm")
def test_the_health_check_leaves_the_controller_alone(node):
    slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.probe("alice")
    before = slurm.questions(node)
    expect.equal(tuple(node.try_root("gres check --quiet")), (0, "", ""), "a good node")
    assert 0 < metrics(node)["gres_scheduler_answer_age_seconds"] < 60
    expect.equal(slurm.questions(node), before, "questions to the controller")

    node.defer("systemctl start slurmctld")
    node.root("systemctl stop slurmctld")
    expect.equal(tuple(node.try_root("gres check --quiet")), (0, "", ""), "without the controller")
    node.policy("Pin=of")
    broken = node.try_root("gres check --quiet")
    expect.equal(broken.status, 1)
    expect.contains(broken.out, f"gres: {POLICY}:2: ")
