"""A live grant outranks the inventory."""

import json

from harness import expect, long
from harness.layout import GPUS, TESLA

from ._leases import gres, refused, reserve, run

MODE = "none"

CONF = "/etc/gres/gres.conf"


def edit(node, script):
    """Returns once gresd has taken the edit."""
    node.write(CONF, node.root(f"sed '{script}' /opt/node/gres.conf"))
    node.root("gres check >/dev/null; true")


def findings(node):
    report = json.loads(node.try_root("gres check --json").out)
    return {finding["code"]: finding for finding in report["findings"]}


def test_a_leased_gpu_stays_booked_and_shut(node):
    shards = reserve(node, "bob", "--gres=shard:2")
    whole = reserve(node, "bob", "-G tesla:1")
    bobs, carols = node.session("bob"), node.session("carol")

    edit(node, "/shard/d; s|File=/dev/nvidia2|MultipleFiles=/dev/nvidia2,/dev/nic1|; "
               "s|nic.0-1.|nic0|")
    refused(node, "carol", "run -I -G a100:2 probe", 125, f"bob ({shards},")
    refused(node, "carol", "run -I -G tesla:1 probe", 125, f"bob ({whole},")
    run(node, "carol", "-I -G a100:1").expect(GPUS[0])
    expect.contains(findings(node)["grant-outlives-gres"]["cause"], "of bob holds")
    expect.equal([entry["free"] for entry in node.status()["gres"][1:3]], [0, 0], "what is free")

    edit(node, "/tesla/d")
    bobs.probe().expect(TESLA | GPUS[1])
    expect.eventually(lambda: not carols.probe().gres, "carol's own lease has ended")
    carols.probe().expect(set())


@long
def test_an_inventory_that_loses_its_gpus(node):
    lease = reserve(node, "alice", "-G tesla:1")
    alices, bobs = node.session("alice"), node.session("bob")
    bobs.probe().expect(set())

    edit(node, "d")
    expect.contains(node.status()["problem"], "no GPU", "gres inventory --accept")
    expect.equal(findings(node)["inventory"]["severity"], "error", "the finding")
    alices.probe().expect(TESLA)
    bobs.probe().expect(set())
    edit(node, "")
    run(node, "bob", "-I -G a100:1").expect(GPUS[0])

    edit(node, "d")
    expect.contains(gres(node, "bob", "inventory --accept").err, "only root")
    node.root("gres inventory --accept")
    expect.equal(node.status()["problem"], None, "the node's problem")
    expect.eventually(lambda: GPUS[0] <= bobs.probe().gres, "what is no GRES any more opens")
    assert not TESLA & bobs.probe().gres, f"the GPU of {lease} opens for another user"
