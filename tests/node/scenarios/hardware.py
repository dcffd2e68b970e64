"""Device files and MIG slices that come and go. A tmpfs stands for the driver's part of /proc."""

import json

from harness import expect
from harness.layout import CAP, GPUS, SCRATCH, TESLA

from ._leases import leases, reserve, run

MODE = "none"

DRIVER = "/proc/driver/nvidia"
CAPS_MAJOR = 400


def put(node, path, text):
    node.root(f"install -D -m 444 /dev/stdin {DRIVER}/{path}", stdin=text)


def add_slice(node, instance, first_capability):
    for n, path in enumerate([f"gi{instance}", f"gi{instance}/ci0"]):
        put(node, f"capabilities/gpu3/mig/{path}/access", f"DeviceFileMinor: {first_capability + n}\n")


def load_driver(node):
    """The node's four GPUs as NVIDIA's driver would show them, and a gres.conf that asks it."""
    node.defer("umount /proc/driver /proc/devices; systemctl restart gresd")
    node.root(f"sed '1a {CAPS_MAJOR} nvidia-caps' /proc/devices >{SCRATCH}/devices && "
              f"mount --bind {SCRATCH}/devices /proc/devices && mount -t tmpfs driver /proc/driver")
    for minor, model in enumerate(["A100", "A100", "Tesla", "A100"]):
        put(node, f"gpus/0000:0{minor + 1}:00.0/information",
            f"Model: \t{model}\nGPU UUID: \tGPU-{minor}\nDevice Minor: \t{minor}\n")
    add_slice(node, 1, 21)
    add_slice(node, 2, 30)
    put(node, "params", "ModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 0\n"
                        "DeviceFileMode: 438\n")
    node.write("/etc/gres/gres.conf", "AutoDetect=nvml\nName=nic File=/dev/nic[0-1]\n")
    node.root("systemctl restart gresd")


def test_lazy_files_are_created(node):
    lazy = {"/dev/nvidia2": "195 2", "/dev/nvidia-uvm": "401 0", f"{CAP}30": f"{CAPS_MAJOR} 30"}
    node.defer("rm -f /dev/nvidia-modeset /dev/nvidia-uvm-tools " + " ".join(lazy) + "".join(
        f"; mknod -m 666 {path} c {number}" for path, number in lazy.items()))
    node.root(f"rm {' '.join(lazy)}")
    load_driver(node)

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
    load_driver(node)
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
    expect.equal(uuids, ["MIG-GPU-3/1/0", "MIG-GPU-3/5/0"], "the slices")
