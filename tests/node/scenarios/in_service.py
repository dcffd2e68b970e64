"""What gres run moves out of a systemd service is still that service's."""

import json
import re

from harness import expect, long
from harness.image import TREE
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._leases import await_no_lease, leases, reserve

MODE = "none"
LOG = "/var/log/hub"
# Each says what signals it gets. The main one goes last, or systemd would signal the other again.
WORK = """#!/bin/bash
linger() { trap "echo $1 TERM; sleep $2; exit" TERM; while :; do sleep 0.3; done 2>&-; }
linger worker 0.2 &
probe
echo pids $$ $!
linger main 3
"""


def start(node, request, properties="", command=f"{SCRATCH}/work"):
    node.write(f"{SCRATCH}/work", WORK, mode="755")
    node.defer("systemctl stop hub; systemctl reset-failed; true")
    node.write(LOG, "")
    node.root(f"systemd-run -q -u hub --collect --uid=alice "
              f"-p StandardOutput=append:{LOG} {properties} gres run {request} -- {command}")


def started(node, count=1):
    node.wait_until(f"[ $(grep -c ^pids {LOG}) = {count} ]", 90)
    return [int(pid) for pid in node.root(f"grep ^pids {LOG}").split()[-2:]]


def test_it_ends_with_the_service(node):
    for request, files in [("--fence", set()), ("-G tesla:1", TESLA)]:
        start(node, request)
        first = started(node)
        View.of(node.root(f"cat {LOG}")).expect(files)
        node.root("systemctl restart hub")
        expect.equal(node.alive(*first), set(), "what outlives a restart")
        second = started(node, 2)
        node.root("systemctl stop hub")
        expect.equal(node.alive(*second), set(), "what outlives a stop")
        expect.equal(sorted(node.root(f"grep TERM {LOG}").splitlines()),
                     ["main TERM"] * 2 + ["worker TERM"] * 2, "the signals")
        await_no_lease(node)


def test_no_worker_is_left_by_a_crash_a_kill_or_the_end_of_the_lease(node):
    node.policy("KillGrace=2s")
    for properties, end in [("", "kill -KILL {}"), ("-p KillMode=mixed", "systemctl stop hub"),
                            ("-p KillMode=process", "kill -KILL {}; as-user alice gres release")]:
        start(node, "-G tesla:1", properties)
        pids = started(node)
        node.root(end.format(pids[0]))
        expect.eventually(lambda: not node.alive(*pids), f"all ends with {properties}: {end}")
        await_no_lease(node)
        node.wait_until("! systemctl status hub")


def test_it_keeps_the_limits_of_the_service(node):
    inner = ("gres run --index=0 sh -c 'probe; fill 150; "
             "timeout 3 bash -c \"echo >/dev/tcp/127.0.0.1/22\" || echo offline'")
    node.write(f"{SCRATCH}/outer", f"#!/bin/sh\nfill 20 && probe && {inner}; echo pids 0 0\n",
               "755")
    reserve(node, "alice", "--index=2")
    start(node, "--fence", "-p Type=oneshot -p MemoryMax=100M -p IPAddressDeny=any "
          "-p AllowedCPUs=1-2 -p CPUQuota=150% -p TasksMax=77", f"{SCRATCH}/outer")
    started(node)
    output = node.root(f"cat {LOG}")
    outer, inner = View.all_in(output)
    outer.expect(TESLA, {1, 2})
    inner.expect(GPUS[0], {1})
    expect.contains(output, "killed while it filled", "offline")
    parent = inner.cgroup.split("/")[-2]
    expect.equal(node.root(f"systemctl show -P TasksMax -P CPUQuotaPerSecUSec {parent}").split(),
                 ["1.500000s", "77"], "the other limits")


@long
def test_a_users_own_service_and_a_device_policy(node):
    node.write(f"{SCRATCH}/work", WORK, mode="755")
    node.write(LOG, "", mode="666")
    shell = node.session("alice")
    shell.run(f"systemd-run -q --user -u own -p MemoryMax=90M -p StandardOutput=append:{LOG} "
              f"gres run -G tesla:1 {SCRATCH}/work")
    pids = started(node)
    expect.equal(View.of(node.root(f"cat {LOG}")).expect(TESLA).memory, 90 << 20, "the limit")
    shell.run("systemctl --user stop own")
    expect.equal(node.alive(*pids), set(), "what outlives a stop")

    start(node, "-G tesla:1", "-p DevicePolicy=closed")
    node.wait_until(f"grep -q 'may lack a DeviceAllow=' {LOG}")


@long
def test_the_manuals_inference_server_comes_back_after_a_reboot(node):
    unit = re.search(r"```ini\n(.*?)```", (TREE / "docs/server.md").read_text(), re.S)[1]
    node.write("/home/alice/venv/bin/vllm", "#!/bin/sh\nprobe >~/served; exec sleep 999\n", "755")
    node.defer("rm -rf /home/alice/served /home/alice/venv; systemctl daemon-reload")
    node.write("/etc/systemd/system/inference.service", unit)
    node.defer("systemctl disable --now inference")
    node.root("systemctl enable --now inference")
    for step in lambda: None, node.reboot:
        step()
        node.wait_until("[ -s /home/alice/served ]", 300)
        View.of(node.root("cat /home/alice/served; rm /home/alice/served")).expect(GPUS[0])
    node.root("systemctl stop inference")
    expect.eventually(lambda: not leases(node), "the lease ends with the service")


def test_the_manuals_line_for_the_systemd_spawner(node):
    """The unit is made as jupyterhub-systemdspawner 1.0 makes it, with all of its isolation on."""
    manual = (TREE / "docs/containers.md").read_text()
    words = json.loads(re.search(r"^c\.SystemdSpawner\.cmd = (.*)", manual, re.M)[1])
    node.write("/usr/local/bin/jupyterhub-singleuser",
               "#!/bin/sh\nprobe; gres run --index=0 sh -c 'probe; echo pids $PPID $$; sleep 999'\n"
               "exit\n", "755")
    reserve(node, "alice", "--index=2")
    properties = ("PrivateTmp=yes MemoryMax=200M CPUQuota=200% NoNewPrivileges=yes "
                  "ReadOnlyDirectories=/ RuntimeDirectory=hub OOMPolicy=continue")
    start(node, "--fence", " ".join(f"-p {each}" for each in properties.split()), words[-1])
    expect.equal(words[:-1], ["gres", "run", "--fence", "--"], "the manual's words")
    pids = started(node)
    server, cell = View.all_in(node.root(f"cat {LOG}"))
    expect.equal((server.expect(TESLA).memory, cell.expect(GPUS[0]).memory), (200 << 20,) * 2)
    node.root("systemctl stop hub")
    expect.equal(node.alive(*pids), set(), "what outlives the server")
    expect.eventually(lambda: len(leases(node)) == 1, "the cell's lease ends")
