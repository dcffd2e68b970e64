"""Containers whose GPUs come from NVIDIA's legacy hook, which tools/legacy_hook.c imitates."""

import json

from harness import expect
from harness.install import NODE_DEB, NODE_DOCKER_DEB

from ._docker import docker, start
from ._leases import reserve

MODE = "none"
SUITES = ("containers",)
FILES = ["/dev/nvidia0", "/dev/nvidia2", "/dev/nvidiactl"]
MOUNTS = " ".join(f"-v {file}:{file}" for file in FILES)


def opens(node, name):
    tries = f"for file in {' '.join(FILES)}; do ! true <$file || echo $file; done"
    return node.root(f"docker exec {name} sh -c '{tries}'").split()


def opens_after_reload(node, name):
    """systemd 257 applies a unit's settings anew only when another unit of its slice starts."""
    parent = f"$(docker inspect -f '{{{{or .HostConfig.CgroupParent \"system.slice\"}}}}' {name})"
    node.root(f"systemd-run --quiet --wait --slice={parent} true")
    return opens(node, name)


def run_hooked(node, user, name, files=FILES):
    docker(node, user, f"run -d --name {name} {MOUNTS} tools sleep infinity")
    expect.equal(opens(node, name), [], "what opens before the hook")
    pid = node.root(f"docker inspect -f '{{{{.State.Pid}}}}' {name}").strip()
    node.root(f"legacy_hook /sys/fs/cgroup$(cut -d: -f3 /proc/{pid}/cgroup) {' '.join(files)}")


def named(node, options):
    report = json.loads(node.root(f"gres setup {options} --json", seconds=300))
    return [name for finding in report["findings"] if finding["code"] == "container-hook"
            for name in finding["cause"].rpartition(": ")[2].split(", ")]


def reloads(node):
    return sum(str(entry["MESSAGE"]).startswith("Reloading finished")
               for entry in node.journal("_PID=1"))


def test_our_reloads_leave_them_their_gpus(node):
    start(node, proxy=False)
    run_hooked(node, "root", "victim")
    expect.equal(named(node, "--docker --dry-run"), ["victim"])
    expect.equal(opens(node, "victim"), FILES, "what the hook has allowed")
    node.root("systemctl daemon-reload")
    expect.equal(opens_after_reload(node, "victim"), [], "what opens after another's reload")
    node.root("docker rm -f victim")

    # CDI names its devices to the runtime, as --device does.
    node.root(f"docker run -d --name cdi --device {FILES[0]} tools sleep infinity")
    run_hooked(node, "root", "first", FILES[1:])
    expect.equal(named(node, "--docker"), ["first"])
    expect.equal(opens_after_reload(node, "first"), FILES[1:], "what opens after the setup")
    node.root(f"docker exec cdi sh -c 'true <{FILES[0]}'")

    before = reloads(node)
    node.root("gres setup --docker", seconds=300)
    expect.equal(reloads(node), before, "reloads after a setup that changes nothing")

    for number, package in enumerate([NODE_DEB, NODE_DOCKER_DEB]):
        run_hooked(node, "root", f"box{number}")
        expect.contains(node.root(f"dpkg -i {package}", seconds=400), f"box{number}", "CDI")
        expect.equal(opens_after_reload(node, f"box{number}"), FILES, f"after {package}")

    run_hooked(node, "alice", "last")
    node.defer("gres setup --exempt hpcadmin")
    before = reloads(node)
    expect.equal(named(node, "--undo"), ["last"])
    expect.equal(reloads(node), before + 1, "reloads after the undo")
    expect.equal(opens_after_reload(node, "last"), FILES, "what opens after the undo")


def test_a_fence_that_changes_takes_only_its_own(node):
    start(node)
    node.policy("KillGrace=1s")
    reserve(node, "alice", "--index=2")
    run_hooked(node, "alice", "train")
    run_hooked(node, "root", "roots")
    expect.equal(opens(node, "train"), FILES[1:], "what opens in the fence")

    second = reserve(node, "alice", "--index=0 --mem=200M")
    node.probe("bob").expect(set())
    docker(node, "alice", "run --rm tools true")
    node.root("systemctl restart gresd")
    expect.eventually(lambda: opens(node, "train") == FILES, "the wider fence lets it open more")
    node.root(f"gres release {second}")
    expect.equal(opens(node, "train"), FILES[1:], "what opens in the narrower fence")
    expect.equal(opens(node, "roots"), FILES, "what opens outside the fences")

    node.root("/usr/libexec/pam-gres/gres-admin before-reload && systemctl daemon-reload")
    expect.equal(opens_after_reload(node, "train"), FILES[1:], "what opens once systemd knows")
