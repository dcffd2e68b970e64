"""The recipes of docs/fleet.md, with the real Ansible and promtool, which run on the host."""

import json
import os
import re
import shlex
import tempfile
from pathlib import Path

from harness import expect, in_mode, long, only_on, slurm
from harness.image import TREE
from harness.install import DEB, NODE_DEB
from harness.layout import SCRATCH, TESLA
from harness.node import succeeded

from ._driver import load_driver
from ._leases import reserve
from ._metrics import metrics

MODE = "none"

TEXTFILE = "/var/lib/prometheus/node-exporter/gres.prom"


def on_host(node, *argv, **how):
    return succeeded(node.execute(argv, shlex.join(map(str, argv)), **how), argv[0])


def recipe(heading):
    """The first shell block under a heading of the manual's page."""
    page = (TREE / "docs/fleet.md").read_text()
    return re.search(rf"## {heading}\n.*?```sh\n(.*?)```", page, re.DOTALL)[1]


@long
@in_mode("slurm")
def test_the_health_check_drains_a_broken_node(node):
    state = "sinfo -h -n gpu001 -p main -o '%T %E'"
    node.write("/etc/slurm/health", f"{recipe('The health check')}echo >>{SCRATCH}/checks\n", "755")
    slurm.reconfigure(node, {"slurm.conf": node.root("cat /etc/slurm/slurm.conf") +
                             "HealthCheckProgram=/etc/slurm/health\nHealthCheckInterval=10\n"})
    node.wait_until(f"[ $(wc -l <{SCRATCH}/checks) -ge 2 ]", 120)
    expect.equal(node.root(state), "idle none\n", "a good node")

    node.policy("Pin=of")
    node.wait_until(f"{state} | grep -q ^drained", 120)
    expect.contains(node.root(state), "pam_gres.conf:2: ")


@long
@in_mode("slurm")
def test_an_image_boots_set_up(node):
    """The image is the node's own disk, entered without /proc, /sys, /dev and /run."""
    image = f"{SCRATCH}/image"
    node.defer(f"systemctl disable --now gres-metrics.timer; rm -f {TEXTFILE}; "
               f"dpkg -s pam-gres >/dev/null || dpkg -i {NODE_DEB}; /opt/node/mode slurm")
    node.root("systemctl stop slurmd slurmctld; dpkg --purge pam-gres", seconds=900)
    node.probe("bob").expect_unconfined()
    node.root(f"mkdir -p {image} $(dirname {TEXTFILE}) && unshare --mount sh -c 'mount --bind / "
              f'{image} && chroot {image} env -C /opt/node sh -ec "$0"\' '
              + shlex.quote(recipe("An image")), seconds=900)

    node.reboot()
    slurm.restart(node)
    expect.contains(node.refused("bob"), "no running job")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.probe("alice").expect_like(job)
    node.root("gres check", seconds=300)
    node.wait_until(f"[ -s {TEXTFILE} ]", 180)


@only_on("enterprise")
def test_the_bus_is_dbus_broker(node):
    expect.contains(node.root("systemctl show -P Id dbus.service"), "dbus-broker")
    reserve(node, "alice", "-G tesla:1")
    node.root("systemctl stop gresd")  # so that the bus has to start it
    node.probe("alice").expect(TESLA)
    node.probe("bob").expect(set())


@only_on("enterprise")
def test_the_play_and_the_timer(node):
    node.defer(f"systemctl disable --now gres-metrics.timer; rm -f {TEXTFILE} /var/cache/*.deb; "
               f"dpkg -s pam-gres >/dev/null || dpkg -i {NODE_DEB}; /opt/node/mode none")
    node.root("dpkg --purge pam-gres", seconds=900)
    with tempfile.TemporaryDirectory() as directory:
        policy, hosts = Path(directory, "policy"), Path(directory, "hosts.json")
        policy.write_text("Scheduler=none\n")
        hosts.write_text(json.dumps({"gpu_nodes": {"hosts": {"127.0.0.1": {
            "ansible_user": "root", "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_args": shlex.join(node.machine.ssh_options())}}}}))
        env = {**os.environ, "ANSIBLE_HOME": directory, "ANSIBLE_PIPELINING": "1",
               "ANSIBLE_GATHERING": "explicit", "ANSIBLE_TIMEOUT": "90", "LC_ALL": "C.UTF-8"}
        changed = [int(re.findall(r"changed=(\d+)", on_host(
            node, "ansible-playbook", "-i", hosts, TREE / "conf/examples/gres-play.yml",
            "-e", f"package={DEB} policy={policy}", env=env, seconds=1200))[-1]) for _ in range(2)]
    assert changed[0] > 0 and changed[1] == 0, f"changed tasks in the two runs: {changed}"
    node.probe("bob").expect(set())
    node.wait_until(f"[ -s {TEXTFILE} ]")
    expect.equal(metrics(node, f"cat {TEXTFILE}")["gres_logins_enforced"], 1)


@only_on("enterprise")
def test_promtool(node):
    load_driver(node, autodetect=False)
    reserve(node, "alice", "--gres=gpu:tesla:1,tape:2")
    reserve(node, "bob", "--gpu-mem=1G --index=0")
    node.policy("Pin=of")
    text = node.root("gres metrics")
    on_host(node, "promtool", "check", "metrics", stdin=text)
    on_host(node, "promtool", "test", "rules", TREE / "tests/node/scenarios/alerts.yml")
    used = set(re.findall(r"\bgres_\w+", (TREE / "conf/examples/gres-alerts.yml").read_text()))
    expect.equal(used - set(re.findall(r"TYPE (\w+)", text)), set(),
                 "metrics of the rules that the node lacks")
