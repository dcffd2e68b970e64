"""The part of the benchmark that opens the web page on a small node and on a large one."""

import statistics
import time

from measure import ROUNDS, compare, interleave, report

from harness.lifecycle import clean_node
from scenarios import _cockpit, _crowded_page

SIZES = {"small": (8, 100, 10 ** 6), "large": (56, 10000, 10 ** 9)}
# A change of the address draws the page, and reading a size lays it out.
REDRAW = """
const began = performance.now();
dispatchEvent(new Event("hashchange"));
document.body.offsetHeight;
return performance.now() - began;
"""
HEAP = "gc(); return performance.memory.usedJSHeapSize"


def measure(size):
    with clean_node("none") as node:
        _cockpit.install(node)
        run = _crowded_page.fill(node, *size)
        quiet = "as-user alice stopwatch sh -c 'exec gres {} >/dev/null 2>&1'".format
        ms, _ = interleave(node, {
            "gres status --brief": quiet("status --json --brief"),
            "gres show --recent": quiet("show --json --recent=25"),
            "gres logs --last": quiet(f"logs --last=64K {run}")}, ROUNDS // 4 + 1)
        heaps = []
        with _cockpit.page_of(node, "alice") as page:
            for name, path, sign in [("Now", "", ".gres"), ("the log", f"runs/{run}", ".log")]:
                page.script(f"location.hash = '#/{path}'")
                page.element(sign)
                ms[f"drawing {name}"] = statistics.median(page.script(REDRAW) for _ in range(31))
                time.sleep(20)
                early = page.script(HEAP)
                time.sleep(100)
                heaps.append((name, early, page.script(HEAP)))
    return ms, heaps


def bench_page():
    (small, small_heaps), (large, large_heaps) = map(measure, SIZES.values())
    for name in small:
        compare(f"{name}, large node / small", large[name], small[name])
    for (name, early, late), (_, _, on_small) in zip(large_heaps, small_heaps):
        report(f"the heap with {name}, large node / small", late / on_small, 1.5,
               f"{late / 2 ** 20:.1f} / {on_small / 2 ** 20:.1f} MiB")
        report(f"the heap with {name}, after 120 s / after 20 s", late / early, 1.1)
