"""What lasts from one submitted run to the next, and what does not."""

from harness import expect, long
from harness.layout import SCRATCH

from ._leases import await_no_lease, gres, reserve

MODE = "none"
RUNTIME = "/run/user/1001"
SESSIONS = "systemctl list-units --plain --no-legend --all 'gres-session-*' | cut -d' ' -f1"

# Notes its turn in the runtime directory, and waits until the test lets it end.
WORK = f"""#!/bin/sh
echo $1 >>$XDG_RUNTIME_DIR/turns
cp $XDG_RUNTIME_DIR/turns {SCRATCH}/new && mv {SCRATCH}/new {SCRATCH}/seen.$1
await 200 "[ -e {SCRATCH}/go.$1 ]"
"""


def queue_and_log_out(node, count):
    """Returns the runs' ids, once logind has cleared up after the login."""
    node.defer("systemctl restart systemd-logind")
    node.write("/etc/systemd/logind.conf.d/haste.conf", "[Login]\nUserStopDelaySec=0\n")
    node.root("systemctl restart systemd-logind")
    node.write(f"{SCRATCH}/work", WORK, "755")
    held = reserve(node, "bob", "-G tesla:1")
    runs = node.login("alice", f"for n in $(seq {count}); do "
                               f"gres submit -G tesla:1 {SCRATCH}/work $n; done").split()
    node.wait_until(f"[ ! -e {RUNTIME} ]")
    node.root(f"gres release {held}")
    return runs


def turns_seen_by(node, turn):
    node.wait_until(f"[ -e {SCRATCH}/seen.{turn} ]", 120)
    return node.root(f"cat {SCRATCH}/seen.{turn}").split()


@long
def test_runs_share_a_session_until_the_last_ends(node):
    runs = queue_and_log_out(node, 3)
    node.root(f"touch {SCRATCH}/go.1 {SCRATCH}/go.2")
    expect.equal(turns_seen_by(node, 3), ["1", "2", "3"], "what the last run found")
    expect.equal(node.root(SESSIONS).split(), [f"gres-session-{runs[0]}.service"], "the sessions")

    # A reservation keeps no session.
    reservation = reserve(node, "alice", "-G a100:1")
    node.root(f"touch {SCRATCH}/go.3")
    await_no_lease(node, runs[2])
    node.wait_until(f'[ ! -e {RUNTIME} ] && [ -z "$({SESSIONS})" ]')
    node.root(f"gres release {reservation}")


@long
def test_a_session_that_was_closed_is_opened_again(node):
    runs = queue_and_log_out(node, 2)
    expect.equal(turns_seen_by(node, 1), ["1"], "what the first run found")
    node.root(f"systemctl stop gres-session-{runs[0]}")
    node.wait_until(f"[ ! -e {RUNTIME} ]")
    node.root(f"touch {SCRATCH}/go.1 {SCRATCH}/go.2")
    expect.equal(turns_seen_by(node, 2), ["2"], "what the second run found")
    expect.equal(gres(node, "alice", f"wait {runs[1]}").status, 0, "its status")
    node.wait_until(f"[ ! -e {RUNTIME} ]")
