"""When the node runs out of memory, the user who is furthest over a share pays."""

import json

from harness import expect, long
from harness.layout import SCRATCH

from ._leases import Command, await_no_lease, gres, refused, reserve, submit

MODE = "none"
ONE_LEAK = "tail /dev/zero"
# Each is smaller than bob's training, so the kernel by itself would choose that.
MANY_LEAKS = "for _ in $(seq 14); do fill 200; done"
WHY = "furthest over a share"


def mib(node, field):
    return int(node.root(f"awk '/{field}/ {{ print $2 }}' /proc/meminfo")) // 1024


def train(node, percent):
    """bob has two of the four cards, and uses less than half of the memory."""
    size = mib(node, "MemTotal") * percent // 100
    command = Command(node, "bob", "-G a100:2", then=f"echo pid $(fill {size}); exec sleep 999")
    node.wait_until(f"grep -q ^pid {command.log}", 300)
    return int(command.output().split()[-1])


def reason(node, user, lease):
    listed = json.loads(node.root(f"journalctl --sync; as-user {user} gres history --json"))
    return next(grant for grant in listed["grants"][::-1] if grant["id"] == lease)["reason"]


def test_a_leak_in_many_processes_costs_only_its_user(node):
    training = train(node, 46)
    shell = node.session("alice", terminal=True)
    shell.run("true")
    leak = submit(node, "alice", "-G tesla:1", MANY_LEAKS)
    shell.expect(f"killed a process of yours in lease {leak}: .*{WHY}", 300)
    node.try_root(f"as-user alice gres wait {leak}", seconds=300)
    expect.equal(node.alive(training), {training}, "bob's training")
    expect.contains(gres(node, "alice", f"logs {leak}").out, WHY)
    await_no_lease(node, leak)
    expect.contains(reason(node, "alice", leak), WHY)
    shell.run("true")


@long
def test_a_leak_in_one_process_and_outside_a_lease(node):
    training = train(node, 46)
    command = Command(node, "alice", "-G tesla:1", then=f"exec {ONE_LEAK}")
    lease = command.started().env["GRES_GRANT"]
    node.wait_until(f"[ ! -e /run/gres/users/1001/grant.{lease} ]", 300)
    expect.contains(reason(node, "alice", lease), WHY)

    own = Command(node, "alice", "-G tesla:1", then="echo pid $(fill 300); exec sleep 999")
    own = int(own.says("^pid").output().split()[-1])
    shell = node.session("alice", terminal=True)
    for leak in ONE_LEAK, MANY_LEAKS:
        shell.send(f"{leak}; echo leaked'.'\n")
        shell.expect(f"killed a process of yours outside any lease: .*?{WHY}", 300)
        shell.seen -= 400
        shell.expect(r"leaked\.", 300)
        shell.seen = len(shell.output)
        expect.equal(node.alive(training, own), {training, own}, "the runs within their shares")


@long
def test_a_user_alone_takes_nearly_all(node):
    size = mib(node, "MemAvailable") - 150
    assert size > mib(node, "MemTotal") * 0.7, f"only {size} MiB are free"
    run = submit(node, "alice", "-G 1g.5gb:1", f"pid=$(fill {size}) && sleep 5 && kill $pid")
    node.root(f"as-user alice gres wait {run}", seconds=300)


@long
def test_a_neighbour_with_the_other_half_or_a_later_mem(node):
    training = train(node, 36)
    for request in "--gres=gpu:tesla:1,gpu:1g.5gb:2", f"-G1 --mem={mib(node, 'MemTotal') - 1}M":
        leak = submit(node, "alice", request, MANY_LEAKS)
        node.try_root(f"as-user alice gres wait {leak}", seconds=300)
        expect.equal(node.alive(training), {training}, "bob's training")
        expect.contains(gres(node, "alice", f"logs {leak}").out, "the node ran out of memory")


def test_requests_for_memory_take_turns(node):
    request = f"-G1 --mem={mib(node, 'MemTotal') * 2 // 3}M"
    held = reserve(node, "alice", f"{request} -t 1h")
    refused(node, "bob", f"run -I {request} probe", 125, f"memory is booked by alice ({held})")
    second = Command(node, "bob", request).waits()
    node.root(f"gres release {held}")
    second.started()


def test_files_go_once_their_user_has_nothing_left(node):
    node.defer("rm -rf /dev/shm/of-*")
    lease = reserve(node, "bob", "-G tesla:1")
    node.root(f"echo >{SCRATCH}/kept; chown alice {SCRATCH}/kept; echo >/dev/shm/of-root")
    for user in "alice", "bob":
        node.root(f"as-user {user} gres run --fence sh -c 'mkdir /dev/shm/of-{user}; "
                  f"echo >/dev/shm/of-{user}/data; ln -s {SCRATCH} /dev/shm/of-{user}/link'")
    tidy = "systemctl kill --kill-who=main -s HUP gresd; sleep 2; [ ! -e /dev/shm/of-{} ]"
    node.wait_until(tidy.format("alice"))
    node.root(f"ls /dev/shm/of-bob/data /dev/shm/of-root {SCRATCH}/kept; gres release {lease}")
    node.wait_until(tidy.format("bob"))


@long
def test_files_give_way_to_a_run_within_its_share(node):
    node.defer("rm -f /dev/shm/hoard; mount -o remount,size=50% /dev/shm")
    node.root("mount -o remount,size=80% /dev/shm")
    shell = node.session("alice", terminal=True)
    shell.run(f"fallocate -l {mib(node, 'MemTotal') * 60 // 100}M /dev/shm/hoard", seconds=300)
    training = train(node, 46)
    expect.equal(node.alive(training), {training}, "bob's training")
    shell.expect("removed .* of your files in /dev/shm")
    shell.run("[ ! -e /dev/shm/hoard ]")
