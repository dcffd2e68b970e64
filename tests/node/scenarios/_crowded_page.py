"""The largest node that the web page is meant for. The scenario and the benchmark share it."""

from harness.layout import SCRATCH

from ._driver import STATE
from ._leases import submit
from ._runs import sweep

LOG = f"{SCRATCH}/large.log"
FILL = "yes 'step 12345 loss 0.123456 lr 0.0003 and some more words of a training log'"
# A driver's questions are counted within whole slots of ten seconds on the monotonic clock.
COUNT_QUESTIONS = f"""python3 -c '
import os, time
time.sleep(10 - (time.monotonic() + 0.5) % 10)
before = os.path.getsize("{STATE}/starts")
time.sleep(60)
print(os.path.getsize("{STATE}/starts") - before)'"""


def fill(node, gpus, waiting, log_bytes):
    """Returns alice's run with the log, which goes on growing. The other GPUs are bob's."""
    node.defer("rm -f /dev/nvidia[1-6][0-9]")
    node.root(f"for n in $(seq 10 {9 + gpus}); do mknod -m 666 /dev/nvidia$n c 195 $n; done")
    node.write("/etc/gres/gres.conf", f"Name=gpu Type=a100 File=/dev/nvidia[10-{9 + gpus}]\n")
    node.wait_until(f"[ $(grep -c ^Gres /run/gres/inventory) = {gpus} ]", 120)
    node.root(f"as-user alice sh -c \"{FILL} | head -c {log_bytes} >{LOG}\"", seconds=900)
    run = submit(node, "alice", f"-G1 -o {LOG}", "while sleep 1; do echo tick $((n += 1)); done")
    node.root(f"as-user bob gres reserve -G {gpus - 1} -t 9h")
    node.defer("as-user alice gres release --waiting >/dev/null")
    sweep(node, "alice", f"-G1 -o /dev/null --array=1-{waiting - min(waiting // 2, 150)}", "true")
    node.root(f"as-user alice sh -c 'for n in $(seq {min(waiting // 2, 150)}); do "
              "gres submit -G1 -t ${n}m -o /dev/null true; done' >/dev/null", seconds=900)
    return run


def questions_in_a_minute(node):
    return int(node.root(COUNT_QUESTIONS, seconds=200))
