"""The web page on a large node, and in many browsers. tests/bench/page.py has the times."""

from harness import expect, long

from . import _cockpit
from ._cockpit import page_of
from ._crowded_page import LOG, fill, questions_in_a_minute
from ._driver import load_driver
from ._leases import refused, reserve
from ._runs import done

MODE = "none"
LAST = True
SUITES = _cockpit.SUITES


@long
def test_what_it_shows_is_bounded(node):
    _cockpit.install(node)
    run = fill(node, gpus=56, waiting=10000, log_bytes=10 ** 9)
    assert len(done(node, "alice", "status --json --brief")) < 200_000
    expect.equal(len(done(node, "alice", f"logs --last=1K {run}")), 1024, "the bytes of --last")
    refused(node, "alice", f"logs --last=100 {run}", 2, "with its unit")
    with page_of(node, "alice") as page:
        page.shows("0 of 56 GPUs free · 10,000 waiting", "9,850 runs", "And 51 more.")
        expect.equal([page.count(".gres"), page.count("[data-key=Queue] tbody tr")], [56, 100])
        page.expect_accessible_everywhere("large")
        page.click("Calendar")
        page.shows("gpu 55", within=".timeline")
        page.click("Runs")
        page.click("Show more")
        expect.eventually(lambda: page.count("[data-key=Waiting] tbody tr") == 50, "more runs")
        page.click(run)
        page.shows("tick", within=".log")

        page.script("document.querySelector('.log').scrollTop = 0")
        page.control("Paused")
        kept = page.text(".log")
        node.root("(head -c 30M /dev/urandom; echo ' the end') | "
                  f"as-user alice tee -a {LOG} >/dev/null")
        expect.equal(page.text(".log"), kept, "a log that is being read")
        page.click("Paused")
        assert len(page.shows("the end", within=".log")) <= 64 * 1024


@long
def test_twenty_pages_ask_the_driver_as_one_does(node):
    _cockpit.install(node)
    load_driver(node, autodetect=False, persistent=1, starts="")
    reserve(node, "bob", "-G1")
    with page_of(node, "alice") as page:
        one = questions_in_a_minute(node)
        for _ in range(19):
            page.open_alone()
        twenty = questions_in_a_minute(node)
    node.note(f"questions in a minute: {one} for one page, {twenty} for twenty")
    assert 0 < twenty <= one, f"{one} questions for one page, and {twenty} for twenty"
