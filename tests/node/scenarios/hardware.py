"""Device files and MIG slices that come and go. A tmpfs stands for the driver's part of /proc."""

import json

from harness import expect
from harness.layout import CAP, GPUS, TESLA

from ._driver import CAPS_MAJOR, DRIVER, UUIDS, add_slice, load_driver
from ._leases import leases, reserve, run

MODE = "none"


def test_lazy_files_are_created(node):
    lazy = {"/dev/nvidia2": "195 2", "/dev/nvidia-uvm": "401 0", f"{CAP}30": f"{CAPS_MAJOR} 30"}
    node.defer("rm -f /dev/nvidia-modeset /dev/nvidia-uvm-tools " + " ".join(lazy) + "".join(
        f"; mknod -m 666 {path} c {number}" for path, number in lazy.items()))
    node.root(f"rm {' '.join(lazy)}")
    load_driver(node, libraries=False)

    run(node, "alice", "-G tesla:1").expect(TESLA)
    run(node, "alice", "-G mig:2").expect(GPUS[3] | GPUS[4])
    expect.equal(node.root(f"stat -c '%Hr %Lr %a' {' '.join(lazy)}").splitlines(),
                 ["195 2 666", "401 0 666", f"{CAPS_MAJOR} 30 444"], "numbers and modes")


def test_a_later_device_opens_in_an_open_login(node):
    reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    shell.probe().expect(TESLA)

    # One on a major that is new, and one beside the GPUs.
    driver = node.root("fake_driver late0:402:0 late1:195:200 >/dev/null 2>&1 && "
                       "pgrep -n fake_driver && udevadm settle").strip()
    node.defer(f"kill {driver}")
    expect.eventually(lambda: shell.run("head -c0 /dev/late0 && head -c0 /dev/late1 && echo both",
                                        status=None) == "both\n", "they open")
    shell.probe().expect(TESLA)


def test_a_changed_slice_is_withheld(node):
    load_driver(node, libraries=False)
    lease = reserve(node, "alice", "-G mig:2")
    shell = node.session("alice")
    shell.probe().expect(GPUS[3] | GPUS[4])

    # Another instance takes the second one's place, and so its capability numbers.
    add_slice(node, 5, 30)
    node.root(f"rm -r {DRIVER}/capabilities/gpu3/mig/gi2")
    run(node, "bob", "-I -G mig:1").expect(GPUS[4])
    shell.probe().expect(GPUS[3])
    expect.equal([gres.get("withheld", False) for gres in leases(node)[lease]["gres"]], [False, True])
    uuids = [gres["uuid"] for gres in json.loads(node.root("gres inventory --json"))["gres"]
             if gres["type"] == "mig"]
    expect.equal(uuids, [f"MIG-{UUIDS[3]}/1/0", f"MIG-{UUIDS[3]}/5/0"], "the slices")
