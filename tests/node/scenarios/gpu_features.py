"""What NVIDIA's larger machines have: NVLink, GPU memory as a NUMA node, and more device files."""

import json

from harness import expect, long
from harness.layout import GPUS

from ._driver import CAPS_MAJOR, load_driver
from ._leases import refused, reserve, run

MODE = "none"

CHANNELS = "/dev/nvidia-caps-imex-channels"


@long
def test_two_gpus_are_a_linked_pair(node):
    load_driver(node, link_0_0="03", link_0_1="03", link_2_0="01", link_2_1="01")
    run(node, "alice", "-I -G2").expect(GPUS[0] | GPUS[2])
    expect.contains(node.root("gres inventory --format=gres.conf"), "Links=-1,0,2,0,")


@long
def test_a_gpus_memory_that_is_a_numa_node(node):
    """The node's second NUMA node plays the Tesla's memory."""
    def nodes(shell):
        return shell.run("awk '/Mems_allowed_list/ {print $2}' /proc/self/status").strip()

    run(node, "alice", "-I --mem=2G")
    load_driver(node, numa_2=1)
    refused(node, "alice", "run -I --mem=2G probe", 125, "can never be had")
    alices, bobs = node.session("alice"), node.session("bob")
    expect.equal([nodes(alices), nodes(bobs)], ["0", "0"], "the nodes without a grant")
    lease = reserve(node, "alice", "-G tesla:1")
    expect.equal([nodes(alices), nodes(bobs)], ["0-1", "0"], "the nodes in alice's lease")
    node.root(f"systemctl daemon-reload; gres release {lease}")
    expect.equal([nodes(alices), nodes(bobs)], ["0", "0"], "the nodes after it")
    node.policy("Mode=audit")
    expect.eventually(lambda: nodes(bobs) == "0-1", "the lifted fence allows every node")


def verdicts(node, user, prefix, *paths):
    """No driver has these numbers, so an open that the filter allows fails with ENXIO."""
    script = ("import errno, json, sys\nsaid = []\nfor path in sys.argv[1:]:\n"
              "    try: open(path)\n"
              "    except OSError as error: said.append(errno.errorcode[error.errno])\n"
              "print(json.dumps(said))")
    return json.loads(node.login(user, f"{prefix} python3 -c '{script}' {' '.join(paths)}"))


@long
def test_profiling_capabilities_and_imex_channels(node):
    capabilities = [f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in (4323, 4324)]
    channels = [f"{CHANNELS}/channel{minor}" for minor in (0, 1)]
    load_driver(node)
    node.defer(f"rm -rf {CHANNELS} {' '.join(capabilities)}")
    node.root("install -D /dev/stdin /proc/driver/nvidia-caps/sys-minors "
              "<<<$'fabric-imex-mgmt 4323\\nprofiler-device 4324'; "
              "sed '1a 402 nvidia-caps-imex-channels' /proc/devices >/tmp/scratch/more; "
              "cat /tmp/scratch/more >/proc/devices; "
              + "; ".join(f"mknod -m 444 {path} c {CAPS_MAJOR} {path[-4:]}"
                          for path in capabilities))
    node.write("/etc/gres/gres.conf", f"AutoDetect=nvml\nName=imex File={CHANNELS}/channel[0-1]\n")
    node.wait_until(f"test -c {channels[1]}")
    expect.equal(verdicts(node, "alice", "gres run --gres=imex:1 --", *capabilities, *channels),
                 ["EPERM", "ENXIO", "ENXIO", "EPERM"], "what the kernel said")
