"""Two leases on one GPU end apart."""

from harness import expect, long
from harness.layout import SCRATCH, TESLA

from ._leases import await_no_lease, reserve
from ._shares import CAPPING, Program, Training, expect_leases, load_cards, most_in

MODE = "none"
QUARTER = "-G tesla:1 --gpu-mem=4G"
REST = most_in(4096) - 1


def release(node, lease):
    node.root(f"gres release {lease}")
    await_no_lease(node, lease)


def expect_unharmed(node, program, lease):
    expect_leases(node, lease)
    assert program.grow(), "the lease that stays cannot use its share"


@long
def test_two_runs(node):
    load_cards(node)
    stubborn = f"gpu_work -c -s -m 1000 0 >{SCRATCH}/left"
    for user in "bob", "alice":
        stays = Training(node, "alice", QUARTER, more=REST)
        goes = Training(node, user, QUARTER, before=f"rm -f {SCRATCH}/left; {stubborn}")
        left = int(node.root(f"cat {SCRATCH}/left; rm {SCRATCH}/left"))
        release(node, goes.lease)
        expect.equal(node.alive(goes.pid, left), set(), f"what is left of {user}'s run")
        expect_unharmed(node, stays, stays.lease)
        release(node, stays.lease)


def a_reservation_and_a_run(node):
    shell = node.session("alice")
    reservation = reserve(node, "alice", QUARTER)
    of_login = Program(node, more=REST).start(shell)
    command = Training(node, "alice", QUARTER, more=REST)
    release(node, command.lease)
    assert not command.lives(), "the run's program lives on"
    expect_unharmed(node, of_login, reservation)
    shell.probe().expect(TESLA)

    command = Training(node, "alice", QUARTER, more=REST)
    in_manager = int(shell.run("systemd-run -q --user --scope gpu_work 0"))
    monitor = int(shell.run("gpu_work"))
    release(node, reservation)
    expect.equal(node.alive(of_login.pid, in_manager, monitor), {monitor}, "what lives on")
    expect_unharmed(node, command, command.lease)
    shell.probe().expect(set())


@long
def test_a_reservation_and_a_run(node):
    load_cards(node)
    a_reservation_and_a_run(node)


@long
def test_capped_a_reservation_and_a_run(node):
    load_cards(node, **CAPPING)
    a_reservation_and_a_run(node)


@long
def test_what_a_shell_leaves_behind(node):
    """The shell's scope stays and gets the reservation, but its program was the other lease's."""
    load_cards(node)
    reservation = reserve(node, "alice", QUARTER)
    of_login = Program(node, more=REST).start(node.session("alice"))
    shell = node.session("alice", f"exec gres shell {QUARTER}")
    lease = shell.probe().env["GRES_GRANT"]
    left = Program(node).start(shell)
    bystander = int(shell.run("setsid sleep 999 </dev/null >/dev/null 2>&1 & echo $!"))
    release(node, lease)
    expect.equal(node.alive(left.pid, bystander), {bystander}, "what lives on")
    expect_unharmed(node, of_login, reservation)


@long
def test_two_reservations(node):
    load_cards(node)
    shell = node.session("alice")
    first, second = (reserve(node, "alice", QUARTER) for _ in range(2))
    of_login = Program(node).start(shell)
    goes = Training(node, "alice", f"-j {first}")
    stays = Training(node, "alice", f"-j {second}", more=REST)
    release(node, first)
    expect.equal(node.alive(goes.pid, of_login.pid), {of_login.pid}, "what lives on")
    expect_unharmed(node, stays, second)
