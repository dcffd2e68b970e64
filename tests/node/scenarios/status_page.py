"""`gres status --html`, and the recipe of docs/fleet.md that keeps such a page current."""

import re
import tempfile
from pathlib import Path

from harness import expect, long
from harness.browser import Browser
from harness.image import TREE
from harness.layout import SCRATCH

from . import _cockpit
from ._driver import load_driver
from ._leases import gres, leases, refused, reserve, submit
from ._runs import done

MODE = "none"
SUITES = _cockpit.SUITES
PAGE = "/var/www/html/gpus/index.html"
NOTE = "</script><img src=//127.0.0.1:9/x>"


def open_in(browser, html):
    with tempfile.NamedTemporaryFile("w", suffix=".html") as file:
        file.write(html)
        file.flush()
        browser.driver.get(Path(file.name).as_uri())


def test_one_file_that_loads_nothing(node):
    load_driver(node, autodetect=False, load_2=63)
    reserve(node, "alice", f"-G tesla:1 -t 2h --note='{NOTE}'")
    reserve(node, "carol", "-G a100:2 -t 3h --begin=+2d --note=demo")
    submit(node, "bob", "-G tesla:1 --array=1-5", "echo secret")
    html = done(node, "bob", "status --html")
    assert "secret" not in html, "the page has a command"

    node.root(f"gres status --json | sed -E 's/\"now\": [0-9]+/\"now\": 1700000000/; "
              f"s/gpu001/gpu002/' >{SCRATCH}/old.json; echo '{{' >{SCRATCH}/cut.json")
    several = gres(node, "bob", f"status --html --from - {SCRATCH}/old.json {SCRATCH}/cut.json "
                                "< <(gres status --json --brief)")
    expect.equal(several.status, 1, "the status with a file that does not read")
    expect.contains(several.err, "cut.json:2: this is not JSON")
    refused(node, "bob", "status --from x.json", 2, "need --html")
    refused(node, "bob", "status --html --json", 2, "neither")

    with Browser(node) as browser:
        open_in(browser, html)
        browser.shows("gpu001", "alice", NOTE, "63%", "(5 runs)", "demo", "under a minute ago")
        assert "out of date" not in browser.text()
        open_in(browser, several.out)
        browser.shows("gpu002", "days ago", "out of date", "cut.json", "Nothing is known")
        expect.equal(browser.text().count("(5 runs)"), 2, "the nodes with a queue")
        expect.equal([browser.script("return performance.getEntriesByType('resource')"),
                      browser.console(), browser.count("img")], [[], [], 0], "what it loads")
        browser.expect_accessible_everywhere("file")


@long
def test_the_recipe_keeps_a_page_of_several_servers(node):
    """gpu002 is another address of this node."""
    manual = (TREE / "docs/fleet.md").read_text().partition("## One page for several servers")[2]
    on_web, on_each, script, cron = re.findall(r"```\w*\n(.*?)```", manual, re.DOTALL)[:4]
    node.policy("NoGrant=lease:gpu:a100:1")
    node.preserve("/var/www", "/etc/passwd", "/etc/group", "/etc/shadow", "/etc/gshadow")
    node.defer("rm -rf /var/lib/gres-page /var/lib/gres-status")
    node.root(f"cd {SCRATCH}; set -e; {on_web}")
    node.root(f"cd {SCRATCH}; set -e; {on_each}")
    node.write("/usr/local/bin/gres-page", script, "755")
    lease = reserve(node, "alice", "-G tesla:1 --note=first")
    node.write("/etc/cron.d/gres-page", cron)
    node.wait_until(f"[ $(grep -c '>first<' {PAGE}) = 2 ]", 150)
    node.root("rm /etc/cron.d/gres-page; await 60 '! pgrep -u gres-page'")
    expect.equal([list(leases(node)), node.events(user="gres-status")], [[lease], []], "leases")
    expect.contains(node.root("as-user gres-page ssh gres-status@gpu001 id"), '"queue_length"')

    node.write("/etc/hosts", node.root("grep -v gpu002 /etc/hosts"))
    node.root(f"gres release {lease}; as-user gres-page /usr/local/bin/gres-page")
    page = node.root(f"cat {PAGE}")
    expect.equal(page.count(">first<"), 1, "the servers that still show the lease")
    fresh, old = map(int, re.findall(r'data-at="(\d+)"', page))
    assert old < fresh, "a server that does not answer looks fresh"
