"""The part of the benchmark that runs sweeps: their acceptance, hand-overs and whole time."""

import shutil
import statistics
from pathlib import Path

from measure import ROUNDS, compare, interleave

from harness import install, slurm
from harness.layout import SCRATCH
from harness.lifecycle import clean_node

SUBMIT = "gres submit -G a100:1 -o /dev/null"
SBATCH = f"{slurm.SBATCH} --gres=gpu:a100:1"
SWEEP = 50
LOOP = f"for _ in $(seq {SWEEP}); do"


def acceptance(node):
    """The runs wait for a drained GPU, and each command finds the queue empty."""
    submit = "as-user alice stopwatch gres submit -G tesla:1 -o /dev/null"
    cancel = "as-user alice gres release --all >/dev/null"
    node.root("gres drain gpu:2 --reason=bench")
    ms, _ = interleave(node, {"one": f"{submit} true && {cancel}",
                              "array": f"{submit} --array=1-1000 true && {cancel}"},
                       ROUNDS // 8 + 2)
    node.root("gres resume gpu:2")
    compare("an array of 1,000 accepted / one submit", ms["array"], ms["one"], 3)


def idle_ms(node, count=5):
    """From each run's exit to the start of the next, on one GPU."""
    log = f"{SCRATCH}/spans"
    node.root(f"as-user alice gres submit -G tesla:1 -o {log} --array=0-{count} span && "
              "as-user alice gres wait --all", seconds=600)
    spans = [line.split() for line in node.root(f"cat {log}; rm {log}").splitlines()]
    assert len(spans) == count + 1, spans
    return [(int(later[0]) - int(earlier[1])) / 1000 for earlier, later in zip(spans, spans[1:])]


def hand_over(node, company):
    command = {"bare": "stopwatch systemd-run -q --wait true"}
    ours, bare = [], []
    for _ in range(ROUNDS // 16 + 1):
        ours += idle_ms(node)
        node.machine.await_idle()
        bare.append(interleave(node, command, 5)[0]["bare"])
    compare(f"a GPU idle between runs, {company} / systemd-run --wait",
            statistics.median(ours), statistics.mean(bare), 1.5)


def sweep_ms(node, script):
    """Times a script of alice's that queues the runs and waits for them."""
    node.machine.await_idle()
    return int(node.root(f"as-user alice stopwatch sh -ec '{script}'", seconds=3600)) / 1000


def spooler_ms(node):
    """This machine's task-spooler runs on the node, as the programs that are built here do."""
    install.upload(node, {f"{SCRATCH}/tsp": Path(shutil.which("tsp"))})
    tsp = f"env TS_SOCKET={SCRATCH}/spooler {SCRATCH}/tsp"
    node.root(f"as-user alice {tsp} -S 2")
    # It can wait for only one job, and with two slots either of the last two may end last.
    ms = sweep_ms(node, f"export TS_SOCKET={SCRATCH}/spooler; {LOOP} {SCRATCH}/tsp -n true; done; "
                        f"{SCRATCH}/tsp -w {SWEEP - 2}; {SCRATCH}/tsp -w {SWEEP - 1}")
    assert node.root(f"as-user alice {tsp}; as-user alice {tsp} -K").count("finished") == SWEEP
    return ms


def bench_experiments():
    with clean_node("none") as node:
        acceptance(node)
        hand_over(node, "logged out")
        loop = sweep_ms(node, f"{LOOP} {SUBMIT} true; done; gres wait --all")
        array = sweep_ms(node, f"{SUBMIT} --array=1-{SWEEP} true; gres wait --all")
        spooler = spooler_ms(node)
        node.session("alice", terminal=True).probe()
        hand_over(node, "logged in")
    compare(f"{SWEEP} runs by gres submit / by task-spooler", loop, spooler)
    compare(f"{SWEEP} runs by gres submit --array / by task-spooler", array, spooler)

    drained = "while squeue -h | grep -q .; do sleep 2; done"
    with clean_node("slurm") as node:
        compare(f"{SWEEP} runs by gres submit / by sbatch", loop,
                sweep_ms(node, f"{LOOP} {SBATCH} --wrap true; done; {drained}"), 0.3)
        compare(f"{SWEEP} runs by gres submit --array / by sbatch --array", array,
                sweep_ms(node, f"{SBATCH} --array=1-{SWEEP} --wrap true; {drained}"), 0.3)
