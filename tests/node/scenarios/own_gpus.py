"""A run's GPUs are the run's, and a login has its user's reservations."""

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.node import together
from harness.view import View

from ._driver import load_driver, work
from ._leases import Command, await_no_lease, gres, refused, reserve, run, submit

MODE = "none"


def test_logins_have_reservations_and_no_runs(node):
    early = node.session("alice")
    early.probe().expect(set())
    hub = node.session("alice", "exec gres run --fence bash 2>&1")
    sweep = submit(node, "alice", "-G tesla:1", "echo up; exec sleep 999")
    node.wait_until("as-user alice gres logs | grep -q up")
    for shell in early, hub:
        shell.probe().expect(set())
    early.probe(f"gres run -j {sweep} --").expect(TESLA)

    first = reserve(node, "alice", "--index=0")
    late = node.session("alice")
    late.probe().expect(GPUS[0], {0, 1})
    node.root(f"as-user alice gres use {first}")
    chosen = node.session("alice")
    chosen.probe().expect(GPUS[0])
    reserve(node, "alice", "--index=1")
    for shell in early, hub, late:
        shell.probe().expect(GPUS[0] | GPUS[1])
    chosen.probe().expect(GPUS[0])
    expect.contains(early.run("gres env"), "CUDA_VISIBLE_DEVICES='0,1'")
    node.root(f"echo 'probe >{SCRATCH}/at' | as-user alice at now; await 60 '[ -s {SCRATCH}/at ]'")
    View.of(node.root(f"cat {SCRATCH}/at")).expect(GPUS[0] | GPUS[1])

    node.root(f"gres release {first}")
    for shell in early, hub, late, chosen:
        shell.probe().expect(GPUS[1])


def test_a_guest_does_not_keep_a_run_going(node):
    command = Command(node, "alice", "-G tesla:1")
    lease = command.started().env["GRES_GRANT"]
    guest = Command(node, "alice", f"-j {lease}")
    guest.started().expect(TESLA)
    command.kill()
    await_no_lease(node)
    expect.equal(node.alive(guest.pid), set(), "the guest")


def test_a_notebook_that_has_only_opened_the_gpu_lives_on(node):
    node.policy("KillGrace=2s")
    load_driver(node, autodetect=False)
    lease = reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    (notebook,), training = work(shell, "-l 0"), work(shell, "-w 0")
    node.root(f"ls -l /proc/{notebook}/fd | grep nvidia2 && gres release {lease}")
    expect.equal(node.alive(notebook, *training), {notebook}, "what lives on")
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
    node.root(f"kill -USR1 {notebook}")
    expect.eventually(lambda: not node.alive(notebook), "it ends once it uses the GPU", 15)


def test_variables_hold_numbers_and_none_contradicts(node):
    load_driver(node)
    reserve(node, "alice", "--index=0")
    stale = {"HIP_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ONEAPI_DEVICE_SELECTOR"}
    inherited = " ".join(f"{name}=3" for name in [*stale, "CUDA_VISIBLE_DEVICES"])
    for request, number in [("-G tesla:1", "0"), ("-G 1g.5gb:1", "0"), ("--fence", None)]:
        view = View.of(node.root(f"as-user alice env {inherited} gres run {request} probe"))
        expect.equal((view.env.get("CUDA_VISIBLE_DEVICES"), stale & set(view.env)), (number, set()))


def test_a_name_earns_nothing(node):
    load_driver(node, autodetect=False)
    for name, kind in [("nvidia-cuda-mps", "C.4"), ("Xorg", "G.4")]:
        pid = int(node.root(f"install -o bob /usr/local/bin/gpu_work {SCRATCH}/{name}; "
                            f"as-user bob env FAKE_CONTEXT={kind} {SCRATCH}/{name} 0"))
        refused(node, "alice", "run -I -G tesla:1 probe", 125, f"process {pid} ({name})")
        node.root(f"kill -KILL {pid}")
    run(node, "alice", "-G tesla:1").expect(TESLA)


def test_extending_what_waits_and_what_is_drained(node):
    node.policy("MaxTime=4h")
    held = reserve(node, "bob", "-G tesla:1 -t 1h")
    waiting = submit(node, "alice", "-G tesla:1 -t 1h", "exec sleep 999")
    expect.contains(gres(node, "alice", f"extend {waiting} 2h").out, "still waits", "3h")
    refused(node, "alice", f"extend {waiting} 2h", 1, "MaxTime", "1h more")
    refused(node, "bob", f"extend {waiting} 1m", 1, "alice's")
    node.defer("gres resume gpu:2; true")
    node.root("gres drain gpu:2 --reason='the fan'")
    refused(node, "bob", f"extend {held} 1h", 1, "drained: the fan")
    node.root(f"gres resume gpu:2; gres release {held}; systemctl restart gresd")
    lease, = expect.eventually(lambda: node.status()["grants"], "the run starts")
    assert 10000 < lease["time_left"] <= 10800, lease


@long
def test_logins_that_race_with_reservations_all_get_in(node):
    node.root(f"while [ -d {SCRATCH} -a ! -e {SCRATCH}/stop ]; do "
              "as-user alice gres reserve -G tesla:1; as-user alice gres release --all; "
              "done >/dev/null 2>&1 </dev/null &")
    node.defer(f"touch {SCRATCH}/stop")
    for _ in range(12):
        for view in together(lambda _: node.probe("alice"), range(4)):
            assert view.gres <= TESLA, view
