"""Asking for a share of a GPU's memory: sizes, packing, turns, quotas and variables."""

import json

from harness import expect, in_mode, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from . import _leases
from ._driver import load_driver
from ._leases import Command, await_no_lease, gres, refused, reserve, submit
from ._shares import OVERHEAD, TESLA_ROOM, Training, load_cards, most_in

MODE = "none"
DEFAULTS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true",
            "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.2500",
            "PYTORCH_ALLOC_CONF": "per_process_memory_fraction:0.2500"}


def run(node, user, request):
    """Returns once the lease is over, as it would draw the next share to its GPU."""
    view = _leases.run(node, user, request)
    await_no_lease(node, view.env["GRES_GRANT"])
    return view


def variables(view):
    return {name: view.env[name] for name in ["GRES_GPU_MEM", *DEFAULTS] if name in view.env}


def quarter_of(gib):
    return {"GRES_GPU_MEM": str(gib << 28), **DEFAULTS}


def test_requests(node):
    load_cards(node)
    refused(node, "alice", "run --gpu-mem=80G probe", 125, "can never be met", "of 80G", "of 16G")
    refused(node, "alice", "run --min-gpu-mem=81G probe", 125, "can never be met", "of 80G")

    # The smallest GPU first, and then the fullest that has room for the share and its context.
    first = reserve(node, "alice", "--gpu-mem=8G")
    rest = TESLA_ROOM - 8192 - 2 * OVERHEAD
    run(node, "bob", f"-I --gpu-mem={rest + 1}M").expect(GPUS[0])
    run(node, "bob", f"-I --gpu-mem={rest}M").expect(TESLA)
    refused(node, "bob", "run -I -G tesla:1 probe", 125, "busy", "alice")
    refused(node, "alice", f"run -j {first} --gpu-mem=1G probe", 125, "leave out -j")

    share, whole = View.all_in(node.root(
        "as-user carol env TF_FORCE_GPU_ALLOW_GROWTH=false gres run --gpu-mem=4G -- "
        "sh -c 'probe; gres run --min-gpu-mem=40G probe'"))
    own = {"TF_FORCE_GPU_ALLOW_GROWTH": "false"}
    expect.equal(variables(share.expect(TESLA)), quarter_of(16) | own, "in the share")
    expect.equal(variables(whole.expect(GPUS[0])), own, "on a whole GPU, taken from the share")


@long
def test_each_command_without_a_gres_conf(node):
    node.preserve("/etc/gres/gres.conf")
    node.root("rm /etc/gres/gres.conf")
    load_cards(node, autodetect=False)

    def files(view):  # the NICs are no GRES now
        return {path for path in view.gres if "nvidia" in path}

    def expect_quarter(view):
        expect.equal((files(view), variables(view)), (TESLA, quarter_of(16)), "the share")

    def expect_large(view):
        expect.equal((files(view), variables(view)), (GPUS[0], {}), "the whole GPU")

    for request, check in [("--gpu-mem=4G", expect_quarter), ("--min-gpu-mem=17G", expect_large)]:
        check(run(node, "alice", request))
        shell = node.session("alice", f"exec gres shell {request}")
        check(shell.probe())
        shell.logout()
        await_no_lease(node)
        submitted = submit(node, "alice", request, "probe")
        check(View.of(gres(node, "alice", f"logs -f {submitted}").out))
        await_no_lease(node)
        reserve(node, "alice", request)
        check(node.probe("alice"))
        node.root("as-user alice gres release --all")

    both = run(node, "alice", "-G2 --gpu-mem=20G")
    expect.equal((files(both), variables(both)), (GPUS[0] | GPUS[1], quarter_of(80)), "two shares")
    inner = node.root("as-user bob gres run --gpu-mem=4G -- gres submit --min-gpu-mem=17G probe")
    expect_large(View.of(gres(node, "bob", f"logs -f {inner.strip()}").out))
    for command in "shell --gpu-mem=1T", "submit --gpu-mem=1T true", "reserve --gpu-mem=1T":
        refused(node, "alice", command, 1 if "reserve" in command else 125, "of 80G", "of 16G")


@long
def test_fractions_in_quotas_and_reports(node):
    load_cards(node, "MaxGRES=gpu:1")
    since = node.root("sleep 1; date +%s").strip()
    half = reserve(node, "alice", "--index=0 --gpu-mem=40G")
    reserve(node, "alice", "--index=2 --gpu-mem=4G")
    refused(node, "alice", "run -I --index=1 --gpu-mem=21G probe", 125, "MaxGRES")
    refused(node, "alice", "run -I --index=1 probe", 125, "MaxGRES")
    run(node, "alice", "-I --index=1 --gpu-mem=20G").expect(GPUS[1])
    node.root("as-user alice gres release --all")
    run(node, "alice", "-I --index=1").expect(GPUS[1])
    expect.contains(node.root("gres history | grep -w " + half), "40G of gpu 0")

    reserve(node, "bob", "-G tesla:1 --gpu-mem=4G")
    node.root("sleep 8; as-user bob gres release")
    held = json.loads(node.root(f"as-user bob gres history --since @{since} --json"))["grants"][-1]
    used, = json.loads(node.root(f"as-user bob gres report --since @{since} --json"))["usage"]
    expect.equal(round(used["gpu_hours"] * 3600 / (held["end"] - held["start"]), 2), 0.25,
                 "the part of the tesla in the report")


@long
def test_shares_do_not_starve_a_whole_gpu(node):
    load_cards(node)
    first = reserve(node, "alice", "-G tesla:1 --gpu-mem=2G -t 1h")
    run(node, "carol", "-I -G tesla:1 --gpu-mem=2G").expect(TESLA)
    whole = Command(node, "bob", "-G tesla:1").waits("number 1 .*alice")
    late = Command(node, "carol", "-G tesla:1 --gpu-mem=2G").waits("number 2 .*of bob")
    run(node, "dave", "-I --gpu-mem=2G").expect(GPUS[0])
    # One that is over before the whole GPU could be free delays nobody.
    run(node, "dave", "-I -G tesla:1 --gpu-mem=2G -t 10m").expect(TESLA)

    node.root(f"gres release {first}")
    whole.started().expect(TESLA)
    late.waits("number 1")
    whole.kill()
    late.started().expect(TESLA)


@long
def test_only_memory_that_is_free_is_shared(node):
    load_cards(node)
    greedy = Training(node, "alice", "-G tesla:1 --gpu-mem=1G", first=12000)
    Training(node, "dave", "-I --gpu-mem=8G", first=8192).view.expect(GPUS[0])
    waiter = Command(node, "bob", "-G tesla:1 --gpu-mem=8G").waits("of gpu 2 beyond any share")
    greedy.command.kill()
    waiter.started().expect(TESLA)

    # The driver lists managed memory for no process.
    hidden = int(node.root("as-user alice gres run --index=1 --gpu-mem=1G -- "
                           "gpu_work -u -m 70000 0"))
    refused(node, "carol", "run -I --index=1 --gpu-mem=20G probe", 125, "beyond any share")
    run(node, "carol", "-I --index=1 --gpu-mem=8G").expect(GPUS[1])
    node.root(f"kill {hidden}")
    run(node, "carol", "-I30 --index=1 --gpu-mem=20G").expect(GPUS[1])


@long
def test_a_crowd_does_not_overbook(node):
    """Twelve ask at once for what five can have. Each that gets in fills its limit."""
    load_cards(node)
    share = TESLA_ROOM // 5 - OVERHEAD
    command = (f"gres run -G tesla:1 --gpu-mem={share}M -- "
               f"gpu_work -f -m {most_in(share)} 0 >>{SCRATCH}/started 2>>{SCRATCH}/said")
    node.root("for user in alice bob carol dave; do for _ in 1 2 3; do "
              f"as-user $user {command} </dev/null & done; done")
    ended = []
    for served in 5, 10, 12:
        node.wait_until(f"[ $(wc -l <{SCRATCH}/started) -ge {served} ]", 120)
        expect.eventually(lambda: len(node.status()["queue"]) == 12 - served, "the others wait")
        pids = node.root(f"cat {SCRATCH}/started").split()
        expect.equal(len(pids), served, "the programs that have started")
        node.root(f"kill {' '.join(pids[len(ended):])}")
        ended = pids
    await_no_lease(node)
    node.root(f"! grep 'out of memory' {SCRATCH}/said")


@long
def test_nothing_is_shared_that_cannot_be_kept(node):
    refused(node, "alice", "run --gpu-mem=1G probe", 125, "can never be met", "does not tell")
    run(node, "alice", "-G tesla:1").expect(TESLA)


@long
@in_mode("slurm")
def test_under_slurm(node):
    load_driver(node, autodetect=False)
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    refused(node, "alice", "run --gpu-mem=1G probe", 125, "ask the scheduler")
    expect.equal(variables(node.probe("alice").expect_like(job)), {}, "the variables of a login")
