"""The part of the benchmark with 64 shares on 8 GPUs. A ninth is left for `gres run -G1`."""

from measure import ROUNDS, compare, interleave, report

from harness.layout import SCRATCH
from harness.lifecycle import clean_node
from scenarios._driver import DRIVER, STATE, adding_gpu, load_driver, set_devices, set_facts
from scenarios._leases import await_no_lease
from scenarios._shares import CAPPING, expect_cap, trying

UUIDS = {minor: f"GPU-{minor:08}-1111-2222-3333-444444444444" for minor in range(10, 19)}
INTERVAL = 5  # of the watch
PERIOD = 60  # of gresd's upkeep
PIDS = f"{SCRATCH}/pids"


def load_nine_gpus(node):
    files = " ".join(f"nvidia{minor}:195:{minor}" for minor in UUIDS)
    node.root(f"fake_driver {files} >/dev/null 2>&1 && udevadm settle")
    node.defer(f"kill {node.root('pgrep -n fake_driver').strip()}")
    load_driver(node, autodetect=False, spent="")
    node.root(" && ".join([f"systemctl stop gresd; rm -r {DRIVER}/gpus/* /run/gres/drivers*",
                           *(adding_gpu(minor, "A100", uuid) for minor, uuid in UUIDS.items())]))
    set_devices(node, [f"gpu {minor} 0 {uuid} A100" for minor, uuid in UUIDS.items()])
    node.write("/etc/gres/gres.conf", "AutoDetect=nvml\n")
    node.root("systemctl start gresd")
    node.wait_until("grep nvidia18 /run/gres/inventory")


def start_shares(node):
    """Eight fill a GPU but for a share of 512M."""
    node.root(f"users=(alice bob carol); for n in {{1..64}}; do as-user ${{users[n % 3]}} gres run "
              f"-I --gpu-mem=9G -- gpu_work -m 4096 -M 1 0 >>{PIDS} || exit; done", seconds=900)
    held = sorted(len(gres["holders"]) for gres in node.status()["gres"] if gres["type"] == "a100")
    assert held == [0] + [8] * 8, held


def report_watch(node, what, each_second=":"):
    """The watch is one worker, and its children ask the driver. gresd's upkeep asks it too."""
    def reading():
        now, ticks, *answers = node.root(
            "cut -d' ' -f1 /proc/uptime; awk '{print $14 + $15 + $16 + $17}' "
            f"/proc/$(pgrep -ox gresd-shares)/stat; cat {STATE}/spent").split()
        return float(now), int(ticks) * 10_000_000, list(map(int, answers))

    node.machine.await_idle()
    began, used, earlier = reading()
    node.root(f"while ((SECONDS < {PERIOD})); do {each_second}; sleep 1; done")
    ended, used_after, answers = reading()
    answers = answers[len(earlier):]
    assert len(answers) >= PERIOD / 10, f"the watch asked only {len(answers)} times"
    # The upkeep's own questions are not the watch's to subtract.
    in_driver = sum(answers) / len(answers) * min(len(answers), (ended - began) // INTERVAL - 1)
    total, in_driver = (ns / (ended - began) / 1e7 for ns in (used_after - used, in_driver))
    report(f"the watch of 64 shares, {what}", total, None, f"{len(answers)} questions", " % CPU")
    report("the same without the driver's own time", total - in_driver, 1, unit=" % CPU")


def compare_runs(node, way):
    ms, _ = interleave(node, {request: f"as-user dave stopwatch gres run {request} -- true"
                              for request in ["--gpu-mem=512M", "-G a100:1"]}, ROUNDS // 4 + 1)
    compare(f"gres run --gpu-mem / -G1 beside 64 shares, {way}", *ms.values(), 1.2)


def bench_shares():
    with clean_node("none") as node:
        load_nine_gpus(node)
        node.session("dave").probe()
        whole = node.root("as-user alice gres reserve -G a100:8").strip()
        seen = node.root("while ((SECONDS < 15)); do pgrep -x gresd-shares; sleep 1; done")
        report("workers of the watch with no share", len(seen.split()), 0)
        node.root(f"gres release {whole}")

        start_shares(node)
        node.root(f"sleep {2 * INTERVAL}")  # its looks at the last shares
        report_watch(node, "whose use is steady")
        report_watch(node, "whose use changes", f"kill -USR2 $(head -n1 {PIDS})")
        compare_runs(node, "watched")

        set_facts(node, **CAPPING)
        node.root("systemctl restart gresd")
        node.wait_until("[ $(ls /run/gres/users/100[1-3]/caps | wc -l) = 3 ]", 120)
        expect_cap(node.root(f"as-user dave gres run --gpu-mem=512M -- sh -c '{trying(512)}'"))
        compare_runs(node, "capped")
        node.root(f"kill $(<{PIDS})")
        await_no_lease(node)
