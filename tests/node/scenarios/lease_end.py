"""How a lease ends, and what lives on."""

from harness import expect, long
from harness.layout import GPUS, NICS, TESLA

from ._driver import load_driver, work
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run

MODE = "none"


def test_reserve_and_release(node):
    node.policy("KillGrace=1s")
    load_driver(node, autodetect=False)
    early = node.session("alice")
    early.probe().expect(set())
    editor = int(early.run("nohup sleep 1000 >/dev/null 2>&1 & echo $!"))
    early.run("tmux new-session -d")

    lease = early.run("gres reserve --gres=gpu:tesla:1,nic:1").strip()
    early.probe().expect(TESLA | NICS[0])
    late = node.session("alice")
    expect.equal(late.probe().expect(TESLA | NICS[0]).env["GRES_GRANT"], lease)
    holders = [*work(early, "-s 0"), late.hold("/dev/nic0", "-m"), *work(late, "-w 0")]
    command = Command(node, "alice", f"-j {lease}")
    command.started().expect(TESLA | NICS[0])

    early.run("gres release")
    expect.equal(node.alive(editor, command.pid, *holders), {editor}, "what lives on")
    early.run("tmux has-session")
    early.probe().expect(set())
    late.probe().expect(set())
    run(node, "bob", "-I -G tesla:1").expect(TESLA)


def test_time_limit(node):
    node.policy("MaxTime=20s", "KillGrace=1s")
    shell = node.session("alice", terminal=True)
    shell.run("true")
    lease = reserve(node, "alice", "-G tesla:1 -t 6s")
    refused(node, "alice", f"extend {lease} 1h", 1, "MaxTime", "14s")
    node.root(f"as-user alice gres extend {lease} 4s")
    holder = shell.hold("/dev/nvidia2")

    shell.seen = 0
    shell.expect(rf"lease {lease} ends in .*lease {lease} has ended: its time is up")
    await_no_lease(node)
    expect.equal(node.alive(holder), set(), "holders that are left")
    shell.probe().expect(set())
    end, = node.events(event="end")
    assert int(end["__REALTIME_TIMESTAMP"]) / 1e6 >= int(end["GRES_START"]) + 10, "ended early"


def test_idle(node):
    node.policy("IdleTime=4s")
    busy = Command(node, "bob", "-G a100:1", then="exec sleep infinity 3</dev/nvidia0")
    kept = busy.started().expect(GPUS[0]).env["GRES_GRANT"]
    await_no_lease(node, reserve(node, "alice", "-G tesla:1"))
    expect.contains(node.events(event="end", user="alice")[0]["GRES_REASON"], "idle")
    expect.equal(set(leases(node)), {kept}, "the leases that are left")


def test_ends_with_the_last_process(node):
    command = Command(node, "alice", "-G tesla:1", then="echo holder $(hold /dev/nvidia2); exec sleep 1000")
    holder = int(command.says("^holder").output().split()[-1])
    command.kill()
    refused(node, "bob", "run -I -G tesla:1 probe", 125, "busy")
    expect.equal(node.alive(holder), {holder}, "the command's child")
    node.root(f"kill -KILL {holder}")
    await_no_lease(node)
    expect.equal(gres(node, "bob", "run -I -G tesla:1 true").status, 0)


@long
def test_a_holder_that_keeps_forking(node):
    node.policy("KillGrace=1s")
    lease = reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    shell.probe().expect(TESLA)
    cgroup = node.probe("alice", "hold -f -s /dev/nvidia2 >/dev/null;").cgroup
    populated = f"grep -qs 'populated 1' /sys/fs/cgroup{cgroup}/cgroup.events"
    node.root(populated)
    node.root(f"gres release {lease} && ! {populated}")
    shell.probe().expect(set())


def test_unsearchable_work_in_another_lease(node):
    node.policy("KillGrace=1s")
    lease = reserve(node, "alice", "-G tesla:1")
    # The scope's filter does not stop a descriptor that is handed in.
    started = node.session("alice").run(
        "gres run -G a100:1 -- sh -c 'hold /dev/nvidia0 3<&-; hold /dev/null' 3</dev/nvidia2")
    work, handed = map(int, started.split())
    # Deep cgroups defeat the search as a storm of forks does, which this node is too slow for.
    node.root(f"mkdir -p /sys/fs/cgroup$(cut -d: -f3 /proc/{work}/cgroup){('/' + 'x' * 239) * 15}/y")

    node.root(f"gres release {lease}")
    expect.equal(node.alive(work, handed), {work}, "what lives on in the other lease")
