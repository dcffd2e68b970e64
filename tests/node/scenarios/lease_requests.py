"""What each form of REQUEST gets on a server with no scheduler."""

from harness import expect
from harness.layout import ALL_CPUS, GPUS, NICS, SOCKETS, TESLA
from harness.view import View

from ._leases import Command, await_no_lease, gres, refused, reserve, run

MODE = "none"


def test_every_form(node):
    for request, files, cpus, gpus in [
        ("--gres=gpu:tesla:1", TESLA, {4, 5}, "2"),
        ("-G1", GPUS[0], {0, 1}, "0"),  # whole, though slices are free
        ("-G2", GPUS[0] | GPUS[1], SOCKETS[0], "0,1"),
        ("--gpus=1g.5gb:1", GPUS[3], {4, 5}, "3"),
        ("--index=4 -c4", GPUS[4], SOCKETS[1], "4"),
        ("--gres=shard:2", GPUS[1], {0, 1}, "1"),
        ("--gres=GRES:nic@2:tape", NICS[0] | NICS[1], None, None),
    ]:
        view = run(node, "alice", request).expect(files, cpus)
        expect.equal(view.env.get("GRES_GPUS"), gpus, f"GRES_GPUS for {request}")
        await_no_lease(node)

    view = run(node, "alice", "--gres=gpu:tesla,tape:2 --mem=200M -t 1:00:00 --note=x").expect(TESLA)
    expect.equal(str(view.memory), str(200 << 20), "memory.max")
    expect.equal(view.env["CUDA_VISIBLE_DEVICES"], "0")


def test_counts_are_consumed_and_returned(node):
    tapes, shards = reserve(node, "alice", "--gres=tape:3"), reserve(node, "alice", "--gres=shard:3")
    refused(node, "bob", "run -I --gres=tape:2 probe", 125, "busy", "alice")
    refused(node, "bob", "run -I --index=1 probe", 125, "busy")
    run(node, "bob", "-I --gres=tape:1,shard:1").expect(GPUS[1])
    node.root(f"as-user alice gres release {tapes} && as-user alice gres release {shards}")
    run(node, "bob", "-I --index=1 --gres=gpu,tape:4").expect(GPUS[1])


def test_exit_statuses_and_refusals(node):
    for command, status in [("sh -c 'exit 42'", 42), ("/etc/passwd", 126), ("no-such-program", 127)]:
        expect.equal(gres(node, "alice", f"run -G1 -- {command}").status, status, command)
    refused(node, "alice", "run -G h100:1 probe", 125, "never", "gpu:a100:2", "gpu:tesla:1")
    refused(node, "alice", "run -G1 -c9 probe", 125, "never", "8")
    refused(node, "alice", "run -G1 -t soon probe", 125, "--time", "soon")
    refused(node, "alice", "run probe", 125, "no reservation", "-G1")
    refused(node, "alice", "reserve -G9", 1, "never")
    refused(node, "alice", f"reserve -G1 --note={'x' * 201}", 2, "limit of 200")
    refused(node, "alice", "reserve", 2, "-G1")


def test_shared_cores(node):
    shell = node.session("bob")
    shell.probe().expect(set(), ALL_CPUS)
    lease = Command(node, "alice", "--gres=gpu:tesla:1")
    lease.started().expect(TESLA, {4, 5})
    expect.eventually(lambda: shell.probe().widest == ALL_CPUS - {4, 5}, "bob leaves the leased core")
    lease.kill()

    for setting, shared, leased in [("1/socket", {0, 1, 4, 5}, {6, 7}), ("2", {4, 5}, {6, 7})]:
        node.policy(f"SharedCores={setting}")
        await_no_lease(node)
        run(node, "alice", "--gres=gpu:tesla:1").expect(TESLA, leased)
        expect.eventually(lambda: shell.probe().widest == shared, f"SharedCores={setting}")

    node.write("/etc/gres/gres.conf", "Name=gpu Type=tesla File=/dev/nvidia2 Cores=1-3\n")
    node.policy("SharedCores=unbound")
    expect.eventually(lambda: shell.probe().widest == {0, 1}, "SharedCores=unbound")


def test_bound_cores(node):
    first = Command(node, "alice", "--gres=gpu:tesla:1 -c4")
    first.started().expect(TESLA, SOCKETS[1])

    elsewhere = gres(node, "bob", "run -G 1g.5gb:1 probe")
    View.of(elsewhere.out).expect(GPUS[3], {0, 1})
    expect.contains(elsewhere.err, "cores bound to", "CPUs 0-1")

    strict = Command(node, "bob", "-G 1g.5gb:1 --gres-flags=enforce-binding").waits("bound cores")
    first.kill()
    strict.started().expect(GPUS[3], {4, 5})
