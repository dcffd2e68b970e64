"""gres drain and gres resume."""

from harness import expect, long
from harness.layout import GPUS, NICS, TESLA

from ._leases import Command, gres, refused, reserve, run

MODE = "none"
LAST = True


def test_drain_and_resume(node):
    node.defer("gres resume gpu:2; gres resume nic:1; true")
    lease = reserve(node, "alice", "-G tesla:1")
    refused(node, "alice", "drain gpu:2 --reason=mine", 1, "only root")
    refused(node, "root", "drain gpu:9 --reason=fan", 1, "no gpu with the index 9")
    refused(node, "root", "drain gpu:2", 2, "--reason")
    expect.contains(node.root("gres drain gpu:2 --reason='the fan'"), f"lease {lease} of alice")
    node.root(f"gres release {lease}")

    expect.contains(gres(node, "bob", "status").out, "drained", "the fan")
    waiter = Command(node, "bob", "-G tesla:1").waits("gpu 2 is drained: the fan")
    run(node, "carol", "-I -G a100:1").expect(GPUS[0])
    node.root("gres resume gpu:2")
    waiter.started().expect(TESLA)
    refused(node, "root", "resume gpu:2", 1, "not drained")

    # It stays closed when it is taken out of gres.conf too.
    node.root("gres drain nic:1 --reason=cable")
    node.preserve("/etc/gres/gres.conf")
    node.root("sed -i /Name=nic/d /etc/gres/gres.conf")
    node.wait_until("gres status | grep -q 'former nic 1'")
    run(node, "carol", "-I -G a100:1").expect(GPUS[0] | NICS[0])


@long
def test_a_drain_outlasts_a_reboot(node):
    node.defer("gres resume gpu:2; gres resume nic:1; true")
    node.root("gres drain gpu:2 --reason=fan")
    node.reboot()
    refused(node, "bob", "run -I -G tesla:1 probe", 125, "gpu 2 is drained: fan")
    node.root("gres resume gpu:2")
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
