"""Shells, tmux and exempt users on a server without a scheduler."""

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._leases import Command, await_no_lease, leases, reserve, run

MODE = "none"


def test_a_command_gets_sigterm_alone(node):
    node.policy("KillGrace=2m")
    saver = ("trap 'echo HUP' HUP; trap 'echo TERM; sleep 2; echo saved; exit' TERM; "
             "trap 'echo USR2' USR2; exec 3</dev/nvidia2; while :; do sleep 1; done 2>&-")
    command = Command(node, "alice", "-G tesla:1 -t 10s --signal=USR2@4s", then=saver)
    command.started().expect(TESLA)
    await_no_lease(node)
    expect.equal(command.output().split()[-3:], ["USR2", "TERM", "saved"], "what the command got")


@long
def test_tmux_outlives_the_lease_that_it_was_started_in(node):
    node.policy("KillGrace=1s")
    shell = node.session("alice", terminal=True)
    pane = f"gres run -G a100:1 -- sh -c 'echo \\$\\$ >{SCRATCH}/other; exec sleep 999'"
    shell.run(f"gres shell -G tesla:1 <<'END'\ntmux new -d \"{pane}\"; hold /dev/nvidia2 "
              f">{SCRATCH}/holder\nEND\ntrue")
    shell.seen = 0
    lease = shell.expect(r"the command of lease (L\d+) has exited, but process \d+ .* keeps")[1]
    expect.contains(node.root("gres status"), "kept by process")
    other, holder = map(int, node.root(
        f"await 40 '[ -s {SCRATCH}/other ]'; cat {SCRATCH}/other {SCRATCH}/holder").split())

    node.root(f"gres release {lease}")
    expect.equal(node.alive(other, holder), {other}, "what lives on")
    reserve(node, "alice", "--index=1")
    shell.run(f"tmux new -d 'probe >{SCRATCH}/view'")
    View.of(node.root(f"await 40 '[ -s {SCRATCH}/view ]'; cat {SCRATCH}/view")).expect(GPUS[1])


def test_two_reservations_in_one_command_and_an_open_shell(node):
    shell = node.session("alice")
    shell.probe().expect(set())
    first, second = reserve(node, "alice", "--index=0"), reserve(node, "alice", "-G tesla:1")
    run(node, "alice", f"-j {first},{second}").expect(GPUS[0] | TESLA)
    run(node, "alice", f"-j {second}").expect(TESLA)

    def visible(options=""):
        return shell.run(f'eval "$(gres env {options})"; echo "[$CUDA_VISIBLE_DEVICES]"').strip()

    expect.equal([visible(), visible(f"-j {second}")], ["[0,1]", "[1]"], "the visible devices")
    node.root("as-user alice gres release --all")
    expect.equal(visible(), "[]", "without a lease")


@long
def test_an_exempt_users_release_ends_its_holders(node):
    node.policy("KillGrace=1s")
    expect.contains(node.root("gres setup"), "without a grant: admin.")
    lease = reserve(node, "admin", "-G tesla:1")
    shell = node.session("admin")
    holder, other = shell.hold("/dev/nvidia2"), shell.hold("/dev/nvidia0")
    expect.contains(shell.run("gres env"), "export CUDA_VISIBLE_DEVICES='2';")
    node.root(f"gres release {lease}")
    expect.equal((node.alive(holder, other), leases(node)), ({other}, {}), "what lives on")
