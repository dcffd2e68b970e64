"""A fence has no gap while systemd reloads, which before version 250 drops its device filters."""

import itertools

from harness import expect, in_mode, long, only_on
from harness.layout import GPUS, SCRATCH, TESLA, UIDS
from harness.view import View

from . import torque
from ._common import remove_pam_systemd
from ._leases import await_no_lease, refused, reserve, run

MODE = "none"

DENIED, GRANTED = "/dev/nvidia0", "/dev/nvidia2"
PINS = "/sys/fs/bpf/pam_gres"
NUMBERS = itertools.count()


def slice_of(user):
    return f"/sys/fs/cgroup/user.slice/user-{UIDS[user]}.slice"


class Knocking:
    """A process that opens a denied GPU and another device all the time."""

    def __init__(self, node, allowed=GRANTED, directory=SCRATCH):
        self.node, self.allowed = node, allowed
        self.report = f"{directory}/knock.{next(NUMBERS)}"
        self.command = f"/usr/local/bin/knock {self.report} {DENIED} {allowed}"

    def stop(self):
        """Returns how often the denied GPU opened, having checked that the other always did."""
        lines = self.node.root(f"touch {self.report}.stop; await 60 '[ -s {self.report} ]'; "
                               f"cat {self.report}").splitlines()
        counts = {path: (int(opened), int(denied))
                  for path, opened, denied in map(str.split, lines)}
        assert counts[DENIED][1] > 20 and counts[self.allowed][0] > 20, f"too few tries: {counts}"
        expect.equal(counts[self.allowed][1], 0, f"denials of {self.allowed}")
        return counts[DENIED][0]


def expect_no_gap(node, *knockings):
    for verb in "daemon-reload", "daemon-reexec", "daemon-reload":
        node.root(f"systemctl {verb}")
    expect.equal([knocking.stop() for knocking in knockings], [0] * len(knockings),
                 f"opens of {DENIED}")


def expect_filters(node, cgroup, own):
    expect.eventually(lambda: node.root(f"list_filters {cgroup}").split().count("pam_gres") == own,
                      f"{cgroup} has {own} of gresd's own filters")


def stop_slice(node, user):
    """The start is for a slice that does not run, whose cgroup a stop alone would leave."""
    node.root(f"systemctl start user-{UIDS[user]}.slice; systemctl stop user-{UIDS[user]}.slice")


@long
def test_logins_services_and_commands(node):
    reserve(node, "alice", "-G tesla:1")
    login, service = Knocking(node), Knocking(node)
    shell = node.session("alice")
    shell.run(login.command)
    shell.run(f"systemd-run --user --quiet -p Type=forking {service.command}")
    command, no_grant = Knocking(node, "/dev/nvidia1"), Knocking(node, "/dev/nvidiactl")
    node.root(f"as-user bob gres run --index=1 -- {command.command}")
    node.login("carol", no_grant.command)

    expect_no_gap(node, login, service, command, no_grant)
    shell.probe().expect(TESLA)
    node.probe("alice").expect(TESLA)
    node.probe("admin").expect_unconfined()
    expect_filters(node, slice_of("alice"), int(node.suite == "bullseye"))


@long
@in_mode("torque")
def test_a_job_outside_the_fence(node):
    torque.prepare(node)
    job = torque.Job(node, "alice", exec_gpus="gpu001-gpu/2")
    view = job.start().expect(TESLA)
    first, task = Knocking(node), Knocking(node)
    node.root(f"echo $$ >/sys/fs/cgroup{view.cgroup}/cgroup.procs; as-user alice {first.command}")
    node.root(f"/opt/node/pbs-mom task {job.id} alice {task.command}")
    expect_no_gap(node, first, task)

    node.policy("Mode=audit")
    enter = f"echo $$ >/sys/fs/cgroup{view.cgroup}/cgroup.procs; probe"
    expect.eventually(lambda: DENIED in View.of(node.root(enter)).gres, "audit mode frees the job")
    node.policy("KillGrace=1s")
    expect.eventually(lambda: DENIED not in View.of(node.root(enter)).gres, "the job is confined")
    View.of(node.root(enter)).expect(TESLA)
    expect_filters(node, f"/sys/fs/cgroup{view.cgroup}", int(node.suite == "bullseye"))
    job.end()


@only_on("bullseye")
def test_systemd_alone_has_the_gap(node):
    """If this fails, the other tests here show nothing."""
    knocking = Knocking(node)
    node.root(f"systemd-run --quiet --collect -p Type=forking -p DeviceAllow={GRANTED} "
              f"{knocking.command}")
    node.root("systemctl daemon-reload")
    assert knocking.stop() > 0, "systemd's filter held"


@only_on("bullseye")
def test_each_way_into_a_slice_that_is_made_anew(node):
    ways = {
        "ssh": lambda command: node.login("alice", command),
        "at": lambda command: node.root(f"echo {command} | as-user alice at now"),
        "gres run": lambda command: node.root(f"as-user alice gres run --fence -- {command}"),
        "a daemon": lambda command: node.root(
            "systemd-run --quiet --scope --uid=alice --slice=$(gres fence alice) " + command),
    }

    def enter(way):
        stop_slice(node, "alice")
        knocking = Knocking(node, "/dev/nvidiactl")
        ways[way](knocking.command)
        node.wait_until(f"[ -e {knocking.report} ]", 90)
        node.root("systemctl daemon-reload")
        expect.equal(knocking.stop(), 0, f"opens of {DENIED} after {way}")

    for way in ways:
        enter(way)
    remove_pam_systemd(node)
    enter("ssh")


@only_on("bullseye")
def test_a_slice_that_starts_without_gresd(node):
    reserve(node, "alice", "-G tesla:1")
    node.probe("alice").expect(TESLA)
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    node.probe("alice").expect(TESLA)

    stop_slice(node, "alice")
    expect.contains(node.refused("alice"), "gresd's own device filter")
    node.probe("admin").expect_unconfined()
    node.root("systemctl unmask --runtime gresd; systemctl start gresd")
    node.probe("alice").expect(TESLA)

    # As Docker restarts a container: nobody asks gresd, which sees the new cgroup.
    node.root("systemctl kill -s STOP gresd; systemctl stop user-1001.slice; "
              "systemd-run --quiet --collect --slice=user-1001.slice sleep infinity")
    without = node.root(f"list_filters {slice_of('alice')}; systemctl kill -s CONT gresd")
    expect.equal(without.split(), ["-"], "the filters of a new slice")
    node.wait_until(f"list_filters {slice_of('alice')} | grep pam_gres", 15)


@only_on("bullseye")
def test_the_fence_moves_and_nothing_piles_up(node):
    reserve(node, "alice", "-G tesla:1")
    shell, knocking = node.session("alice"), Knocking(node)
    shell.run(f"systemd-run --user --quiet -p Type=forking {knocking.command}")
    for _ in range(3):
        lease = reserve(node, "alice", "--index=1")
        shell.probe("systemd-run --user --quiet --scope").expect(TESLA | GPUS[1])
        node.root(f"gres release {lease}")
        await_no_lease(node, lease)
    expect.equal(sorted(node.root(f"list_filters {slice_of('alice')}").split()), ["-", "pam_gres"])
    expect_no_gap(node, knocking)

    # What is left when systemd's own filter is gone: the narrow fence, and no earlier one.
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd; systemctl set-property --runtime "
              "user-1001.slice DevicePolicy=auto DeviceAllow= DeviceAllow='char-* rwm'")
    shell.probe("systemd-run --user --quiet --scope").expect(TESLA)
    node.root("systemctl unmask --runtime gresd; systemctl start gresd")

    for _ in range(3):
        run(node, "bob", "--index=1").expect(GPUS[1])
        stop_slice(node, "bob")
    live = "stat -c %i /sys/fs/cgroup/user.slice/user-*.slice"
    node.wait_until(f'! ls {PINS} | grep -vxF "$({live})"', 90)


@only_on("bullseye")
def test_lifting_removes_the_filter(node):
    shell = node.session("alice")

    def expect_held(held):
        expect.eventually(lambda: bool(shell.probe().gres) != held, f"the fence stands: {held}")
        expect_filters(node, slice_of("alice"), int(held))

    expect_held(True)
    for line in "Mode=audit", "Match User=alice Exempt=yes":
        node.policy(line)
        expect_held(False)
        node.policy()
        expect_held(True)

    node.root("gres fence dave")  # a slice that has a cgroup, and does not run
    node.defer("gres setup --exempt hpcadmin")
    node.root("gres setup --undo")
    shell.probe().expect_unconfined()
    node.probe("dave").expect_unconfined()
    expect.equal(node.root(f"ls {PINS}"), "", "the filters that are left")


@only_on("bullseye")
def test_a_filter_that_does_not_take(node):
    shell = node.session("alice")
    shell.probe().expect(set())
    unblock = "block_filters off /sys/fs/cgroup/user.slice"
    node.defer(unblock)
    node.root("block_filters on /sys/fs/cgroup/user.slice")
    stop_slice(node, "bob")
    expect.contains(node.refused("bob", seconds=300), "device filter")
    expect.contains(node.try_root("gres fence bob").err, "device filter did not take")
    # gresd's own filter can still be swapped, and must not pass for a new one of systemd's.
    refused(node, "alice", "run -G1 probe", 125, "device filter did not take")
    node.root(unblock)
    node.probe("bob").expect(set())
    run(node, "alice", "-G tesla:1").expect(TESLA)


@only_on("bullseye")
def test_a_lingering_user_after_a_reboot(node):
    knocking = Knocking(node, directory="/var/tmp")
    reserve(node, "alice", "-G tesla:1")
    node.preserve("/home/alice/.config")
    node.defer("loginctl disable-linger alice; rm -f /var/tmp/knock*")
    node.login("alice", "mkdir -p .config/systemd/user && cat >.config/systemd/user/knock.service "
               "&& systemctl --user enable knock",
               stdin=f"[Service]\nType=forking\nExecStartPre=/bin/sh -c 'until head -c0 {GRANTED}; "
               f"do sleep 1; done'\nExecStart={knocking.command}\n"
               "[Install]\nWantedBy=default.target\n")
    node.root("loginctl enable-linger alice")
    node.reboot()
    node.wait_until(f"[ -e {knocking.report} ]", 120)
    expect_no_gap(node, knocking)
