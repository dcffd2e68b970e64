"""The stand-in for NVIDIA's limit has the real one's habits. The tests of caps rely on them."""

from harness import expect, long
from harness.layout import SCRATCH

from ._driver import load_driver, set_facts

MODE = "none"
ROOT = "/sys/fs/cgroup"
OUTER = f"{ROOT}/outer"
INNER = f"{OUTER}/inner"
NOT_SUPPORTED, NO_PERMISSION = "result 3", "result 4"


@long
def test_its_habits(node):
    def limit(arguments, prefix=""):
        return node.try_root(f"{prefix} gpu_limit 0 {arguments}").text.split(": ")[-1].strip()

    def inside(arguments):
        return node.try_root(f"echo $$ >{INNER}/cgroup.procs; gpu_work {arguments} 0")

    def fits(mib, options=""):
        return {0: True, 3: False}[inside(f"-x {options} -m {mib}").status]

    def remove():
        return f"echo 1 >{OUTER}/cgroup.kill; await 9 'rmdir {INNER} {OUTER}'"

    load_driver(node, size_2=8192)  # NVML's and CUDA's first; a context takes 300 MiB
    node.defer(remove())
    node.root(f"mkdir -p {INNER}; echo +misc >{ROOT}/cgroup.subtree_control")
    expect.equal([fits(7380), fits(7381)], [True, False], "what fits the card")
    expect.equal(limit(OUTER), "this driver has no such call")
    set_facts(node, limits=0)
    expect.equal(limit(f"{OUTER} 1000"), NOT_SUPPORTED)
    set_facts(node, limits=1)
    expect.equal([limit(OUTER), limit(f"{ROOT} 1000")], [NOT_SUPPORTED] * 2)
    expect.equal(limit(f"{OUTER} 1000", "setpriv --bounding-set -sys_admin"), NO_PERMISSION)

    early = int(inside(f"-m 2000 -M 600 -o {SCRATCH}/outcomes").out)
    limit(f"{OUTER} 1000")
    expect.equal(limit(INNER), "1000 0", "the ancestor's limit, without the earlier memory")
    expect.equal([fits(700), fits(701), fits(701, "-u")], [True, False, True], "what fits")
    for outcome in "allocated", "refused":
        node.root(f"kill -USR2 {early}; await 9 'grep {outcome} {SCRATCH}/outcomes'")
    limit(f"{OUTER} 599")
    expect.equal(limit(OUTER), "1000 600", "after a limit below the use")

    limit(f"{INNER} 3000")
    expect.equal((limit(INNER), fits(2700)), ("3000 0", False), "without the controller")
    node.root(f"echo +misc >{OUTER}/cgroup.subtree_control")
    expect.equal([fits(2700), fits(2701)], [True, False], "what fits, as limits do not nest")
    limit(f"{INNER} max")
    expect.equal((limit(INNER), fits(4000)), ("max 0", True), "a limit that is cleared")

    node.root(f"{remove()}; mkdir -p {INNER}")
    expect.equal((limit(INNER), fits(7380)), (NOT_SUPPORTED, True), "in new cgroups")
