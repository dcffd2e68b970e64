"""The other ways to run something as a user: cron, at, su and sudo. And who is exempt."""

from harness import expect, in_mode, long, slurm
from harness.layout import SCRATCH, TESLA
from harness.view import View

from ._common import Work
from ._leases import Command, reserve, submit

MODE = "slurm"


def test_cron_and_at(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    # @reboot spares the wait for a full minute: cron runs it when its marker is missing.
    line = "@reboot {0} /usr/local/bin/probe >{1}/cron.{0}\n"
    node.write("/etc/cron.d/probes", line.format("alice", SCRATCH) + line.format("bob", SCRATCH))
    node.root(f"rm /run/crond.reboot; systemctl restart cron; for user in alice bob; do "
              f"echo probe \\>{SCRATCH}/at.$user | as-user $user at now; done")
    for service in ("cron", "at"):
        node.wait_until(f"[ -s {SCRATCH}/{service}.alice -a -s {SCRATCH}/{service}.bob ]", 90)
        alices, bobs = View.all_in(node.root(f"cat {SCRATCH}/{service}.{{alice,bob}}"))
        alices.expect_like(job)
        bobs.expect(set())


def hold_slice_stopping(node):
    """Holds the stop of bob's slice, which is otherwise a moment, until SCRATCH/go exists."""
    node.defer(f"touch {SCRATCH}/go; systemctl stop user-1002.slice")
    node.root(f"systemd-run --quiet --collect --slice=user-1002.slice -p RemainAfterExit=yes "
              f"-p 'ExecStop=/bin/sh -c \"until [ -e {SCRATCH}/go ]; do sleep 0.1; done\"' "
              f"-p Type=oneshot true && systemctl stop --no-block user-1002.slice")


def await_refused_scope(node):
    node.wait_until(f"journalctl -q --cursor='{node.cursor}' | grep -q 'is destructive'", 90)


def start_at_job_in_a_stopping_slice(node):
    hold_slice_stopping(node)
    node.root(f"echo 'probe >{SCRATCH}/at.bob' | as-user bob at now")


def test_a_session_waits_for_its_slice_to_stop(node):
    start_at_job_in_a_stopping_slice(node)
    await_refused_scope(node)
    node.root(f"touch {SCRATCH}/go")
    node.wait_until(f"[ -s {SCRATCH}/at.bob ]")
    View.of(node.root(f"cat {SCRATCH}/at.bob")).expect(set())


@long
def test_a_slice_that_never_stops_refuses_a_session(node):
    start_at_job_in_a_stopping_slice(node)
    refusals = expect.eventually(lambda: node.events(event="refuse", user="bob"), "bob is refused")
    expect.contains(refusals[0]["MESSAGE"], "'stop' job queued")
    node.root(f"[ ! -e {SCRATCH}/at.bob ]")


@in_mode("none")
def test_a_slice_that_is_stopping_delays_a_command(node):
    lease = reserve(node, "bob", "--gres=gpu:tesla:1")
    hold_slice_stopping(node)
    command = Command(node, "bob", f"--job={lease}")
    await_refused_scope(node)
    node.root(f"touch {SCRATCH}/go")
    command.started().expect(TESLA)


@long
@in_mode("none")
def test_a_slice_that_is_stopping_costs_a_submitted_run_no_turn(node):
    hold_slice_stopping(node)
    run = submit(node, "bob", "-G tesla:1", "probe")
    await_refused_scope(node)
    node.root(f"touch {SCRATCH}/go")
    View.of(node.root(f"as-user bob gres logs -f {run}", seconds=120)).expect(TESLA)
    expect.equal(len(node.events(event="grant", user="bob")), 1, "how many leases it took")


@long
@in_mode("none")
def test_a_slice_that_is_stopping_delays_a_fenced_command(node):
    reserve(node, "bob", "--gres=gpu:tesla:1")
    hold_slice_stopping(node)
    node.root(f"as-user bob gres run --fence -- probe >{SCRATCH}/fence.bob 2>&1 </dev/null &")
    await_refused_scope(node)
    node.root(f"touch {SCRATCH}/go")
    node.wait_until(f"[ -s {SCRATCH}/fence.bob ]")
    View.of(node.root(f"cat {SCRATCH}/fence.bob")).expect(TESLA)


@long
@in_mode("none")
def test_a_slice_that_is_stopping_does_not_delay_an_end(node):
    lease = reserve(node, "bob", "--gres=gpu:tesla:1")
    hold_slice_stopping(node)
    command = Command(node, "bob", f"--job={lease}")
    await_refused_scope(node)
    node.root(f"as-user bob gres release {lease}")
    command.says("^gres: ")
    # Had the end waited for the command, that would have given up on the slice instead.
    expect.contains(command.output(), "has just ended")


@long
def test_su_and_sudo(node):
    node.write("/etc/sudoers.d/test", "alice,admin ALL=(ALL) NOPASSWD: ALL\n", "440")
    for path in ("/etc/pam.d/su", "/etc/pam.d/su-l"):
        node.write(path, "auth sufficient pam_permit.so\n" + node.root(f"cat {path}"))
    probe = "/usr/local/bin/probe"  # which Debian testing's sudo does not find by itself
    job, _ = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"), ("bob", "--gres=gpu:a100:1"))
    views = View.all_in(node.login("alice", f"sudo {probe}; sudo -i probe; su - bob -c probe"))
    assert [view.uid for view in views] == [0, 0, 1002], views
    for view in views:
        view.expect_like(job)

    node.probe("admin", "sudo -i").expect_unconfined()
    node.probe("root", "su - alice -c true &&").expect_unconfined()
    node.probe("alice").expect_like(job)


@long
def test_becoming_exempt_and_back(node):
    work = Work(node)
    fence = "systemd-run --user --quiet --scope"
    node.policy("Match User=alice Exempt=yes")
    exempt = node.session("alice")
    exempt.probe().expect_unconfined()
    exempt.probe(fence).expect_unconfined()

    node.policy()
    work.expect_login()
    exempt.probe().expect_like(work.job)
    exempt.probe(fence).expect_like(work.job)
