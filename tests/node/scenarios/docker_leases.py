"""A container belongs to the lease or the login that started it."""

import json

from harness import expect
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._docker import ALL, RUN, docker, running, start
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, submit

MODE = "none"
SUITES = ("containers",)
SAVER = "probe; trap \"echo TERM; n=9\" TERM; while [ $((n -= 1)) != 0 ]; do sleep 1; done"


def test_four_runs_get_four_gpus_and_one_sigterm(node):
    start(node)
    node.policy("KillGrace=50s")
    node.write(f"{SCRATCH}/save", SAVER)
    command = f"exec docker run --rm -v {SCRATCH}/save:/save {ALL} tools sh /save"
    runs = [submit(node, "alice", "-G1", command) for _ in range(4)]
    for run in runs:
        node.wait_until(f"as-user alice gres logs {run} | grep -q probe", 300)
    seen = [View.of(gres(node, "alice", f"logs {run}").out).gres for run in runs]
    expect.equal(sorted(map(sorted, seen)), sorted(sorted(GPUS[n]) for n in range(4)), "the GPUs")
    View.of(node.login("alice", f"{RUN} probe", seconds=300)).expect(set())

    node.root(f"gres release {runs[0]}")
    expect.equal(gres(node, "alice", f"logs {runs[0]}").out.splitlines().count("TERM"), 1)
    expect.eventually(lambda: len(running(node)) == 3, "only its container ends")
    expect.equal(set(leases(node)), set(runs[1:]), "the leases that are left")


def test_sudo_and_a_later_start(node):
    start(node)
    node.write("/etc/sudoers.d/test", "alice ALL=(ALL) NOPASSWD: ALL\n", "440")
    reserve(node, "alice", "--index=0")
    shell = node.session("alice")
    View.of(shell.run(f"sudo {RUN} probe", seconds=300)).expect(GPUS[0])
    View.of(shell.run(f"gres run --index=2 sudo {RUN} probe", seconds=300)).expect(TESLA)
    shell.run(f"docker create --name box {ALL} tools probe", seconds=300)
    for prefix, files in [("gres run --index=2", TESLA), ("gres run --index=1", GPUS[1]),
                          ("", GPUS[0])]:
        View.of(shell.run(f"{prefix} docker start -a box", seconds=300)).expect(files)

    shell.run(f"docker run -d --name stays {ALL} tools sleep infinity", seconds=300)
    reserve(node, "alice", "--index=1")
    Command(node, "alice", "--index=2").started()
    View.of(docker(node, "alice", "exec stays probe")).expect(GPUS[0] | GPUS[1])


def test_a_detached_container_keeps_its_lease(node):
    start(node)
    detach = "docker run --ulimit nofile=99 -d --name {} " + f"{ALL} tools sleep infinity"
    refused(node, "alice", f"run -G1 -- {detach.format('one')}", 125, "leave out -d")
    node.root(f"as-user alice gres run --index=0 sh -c \"{detach.format('one')}\"", seconds=300)
    run = submit(node, "alice", "--index=2", detach.format("two"))
    node.wait_until(f"as-user alice gres logs {run} | grep -q 'as long as its container'", 300)
    for name, files in [("one", GPUS[0]), ("two", TESLA)]:
        View.of(docker(node, "alice", f"exec {name} probe")).expect(files)
    expect.equal(len(leases(node)), 2, "the leases")
    docker(node, "alice", "kill one two")
    await_no_lease(node)


def test_podman_in_a_script_keeps_its_lease(node):
    start(node, proxy=False)
    shell = node.session("carol")
    shell.run("podman import /var/lib/node/tools.tar tools", seconds=300)
    shell.run("gres run --index=2 -- sh -c 'podman run --rm -d --name box --network=none "
              "-v /dev:/dev localhost/tools sleep infinity'", seconds=300)
    View.of(shell.run("podman exec box probe", seconds=300)).expect(TESLA)
    expect.equal(len(leases(node)), 1, "the leases")
    shell.run("podman kill box", seconds=300)
    await_no_lease(node)


def test_a_failed_gresd_leaves_restarting_containers_shut_out(node):
    start(node)
    reserve(node, "alice", "--index=2")
    docker(node, "alice", f"run -d --restart=always --name box {ALL} tools sleep infinity")
    node.defer("systemctl unmask gresd; systemctl start gresd")
    node.root("systemctl mask gresd")
    node.reboot()
    node.root("systemctl start docker", seconds=400)
    expect.eventually(lambda: running(node), "the container starts again", 120)
    expect.equal(View.of(node.root("docker exec box probe")).gres, set(), "GRES that open")
    node.root("systemctl unmask gresd; systemctl start gresd")
    Command(node, "alice", "--index=0").started()
    View.of(node.root("docker exec box probe")).expect(TESLA)


def test_a_sites_cgroup_parent_is_named(node):
    start(node, proxy=False)
    settings = json.loads(node.root("cat /etc/docker/daemon.json"))
    node.write("/etc/docker/daemon.json", json.dumps({**settings, "cgroup-parent": "site.slice"}))
    for command in "gres setup --docker", "gres check":
        expect.contains(node.try_root(command, seconds=300).text, "cgroup-parent site.slice")
