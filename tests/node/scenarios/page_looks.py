"""What the web page shows, how it looks, and its states. Pictures go to build/screenshots."""

import csv
import datetime
import io

from harness import expect, in_mode, long, slurm
from harness.layout import SCRATCH, TESLA

from . import _cockpit, _lab
from ._cockpit import page_of
from ._driver import load_driver, set_facts
from ._leases import reserve, submit
from ._runs import done

MODE = "none"
LAST = True
SUITES = _cockpit.SUITES
ENTER, ESCAPE = "\n", "\ue00c"


def card(name):
    return f'.gres[data-key^="{name} "]'


def test_every_screen_of_a_lab(node):
    _cockpit.install(node)
    run = _lab.live_in(node)
    with page_of(node, "alice") as page:
        page.shows("alice (you)", run, "1d05h left", "protein model", "Load", "of 80 GiB",
                   within=card("gpu 0"))
        page.shows("dave", "6 GiB", "carol", "12%", "of 16 GiB", within=card("gpu 2"))
        page.shows("bob", "12 runs", "seeds", "evaluation", within="[data-key=Queue]")
        page.shows("gpu 4", "drained", "ECC errors", within="[data-key='Out of service']")
        set_facts(node, load_2=57)
        page.shows("57%", within=card("gpu 2"))
        page.expect_accessible_everywhere("now")

        page.click("Reserve now")
        page.fill({"What": "gpu:a100"})
        page.is_refused("Reserve", "gres: ")
        page.expect_accessible_everywhere("form")
        page.click("Close")

        page.click("Calendar")
        page.shows("carol: paper deadline", "drained", within=".timeline")
        page.expect_accessible_everywhere("week")
        page.fill({"Show": "1"})
        page.shows("21:00", within=".timeline")
        page.expect_accessible_everywhere("day")

        page.click("Runs")
        page.shows("train 61000", "evaluation", "failed", "succeeded")
        page.expect_accessible_everywhere("runs")
        page.click(run)
        epochs = page.shows("loss", within=".log").count("loss")
        page.shows(f"epoch {epochs + 2}  loss", within=".log")
        assert "50%" not in page.text(".log"), "a progress bar's old states are shown"
        page.expect_accessible_everywhere("log")

        page.click("Usage")
        page.element(".chart[aria-busy=false]")
        expect.equal(page.count(".column"), 14, "the days of the chart")
        page.expect_accessible_everywhere("usage")
        page.click("Download CSV")
        [file] = expect.eventually(lambda: list(page.downloads.glob("*.csv")), "the download")
        rows = {row["type"]: float(row["gpu_hours"])
                for row in csv.DictReader(io.StringIO(file.read_text()))}
        assert rows["a100"] > 100 and rows["tesla"] > 10, rows
        by_day = page.script("return [...document.querySelectorAll('.column')].map(column => "
                             "parseFloat(column.title.split(': ')[1]))")
        assert abs(sum(by_day) - sum(rows.values())) < 1, f"the chart {by_day}, the CSV {rows}"

        page.fill({"From": f"{datetime.date.today() - datetime.timedelta(20)}", "To": "2999-01-01"})
        expect.eventually(lambda: page.count("[aria-busy=false] .column") in (20, 21, 22),
                          "a chart that ends today")

        page.script("parent.localStorage.setItem('shell:style', 'dark')")
        expect.eventually(lambda: page.script(
            "return getComputedStyle(document.documentElement).colorScheme") == "dark",
            "the theme that Cockpit's menu sets")


@long
def test_by_keyboard_alone(node):
    _cockpit.install(node)
    node.policy("KillGrace=1s")
    with page_of(node, "alice") as page:
        page.control("Now").send_keys("")
        page.tab_to("Reserve now")
        page.press(ENTER)
        page.press("GPU: t")
        page.tab_to("For how long")
        page.press("1h" + ENTER)
        lease = page.shows("Reserved", within="#outcome").split("as ")[1].split(".")[0]
        page.probe().expect(TESLA)
        expect.equal(page.focused(), "Reserve now", "the focus after the form")

        page.control(f"Release {lease}")
        page.tab_to(f"Release {lease}")
        other = reserve(node, "alice", "-G a100:1")
        page.control(f"Release {other}")
        expect.equal(page.focused(), f"Release {lease}", "the focus after the page has changed")
        page.press(ENTER)
        expect.equal(page.focused(), "Close", "the focus in a question")
        page.press(ESCAPE)
        page.press(ENTER)
        page.tab_to(f"Release {lease}")
        page.press(ENTER)
        page.loses(lease, within="[data-key=Leases]")

        page.tab_to("Calendar")
        page.press(ENTER)
        page.element(".gap")
        page.tab_to("1 free of tesla")
        page.press(ENTER)
        page.tab_to("Note")
        page.press("by keys" + ENTER)
        page.shows("Booked", "from now", within="#outcome")
        expect.eventually(lambda: TESLA <= page.probe().gres, "the booked GPU")


@long
def test_each_trouble_has_its_state(node):
    _cockpit.install(node)
    load_driver(node, autodetect=False, load_0=40, persistent=1)
    with page_of(node, "alice") as page:
        page.shows("5 of 5 GPUs free", "Nobody holds a lease", "Nobody waits", "40%")
        page.expect_accessible_everywhere("idle")
        lease = reserve(node, "alice", "-G a100:1")

        set_facts(node, hang="")
        page.shows("The GPU driver has a problem", "has not answered", within=".alerts")
        assert "40%" not in page.text(), "a load that is not known is shown"
        page.control(f"Release {lease}")
        set_facts(node, hang=None)
        page.loses("driver", within=".alerts")

        node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
        node.root("systemctl mask --runtime --now gresd")
        page.shows("gresd does not answer", within=".alerts")
        page.shows(lease, "alice (you)")
        assert not page.offers("Reserve now") and not page.offers("Release")
        page.expect_accessible_everywhere("down")
        node.root("systemctl unmask --runtime gresd; systemctl start gresd")
        page.control("Reserve now")

        done(node, "alice", "release --all")
        node.write("/etc/gres/gres.conf", "AutoDetect=off\n")
        node.root("await 40 'gres inventory --accept'")
        page.shows("This node has no GPU")
        assert not page.offers("Reserve now")
        page.expect_accessible_everywhere("empty")
        page.click("Calendar")
        page.shows("Nothing is leased")

        bridge = node.root("pgrep -ou alice cockpit-bridge").strip()
        node.root(f"kill -STOP {bridge}")
        page.shows("The node does not answer", "What is shown is as of", within=".alerts")
        node.root(f"kill -CONT {bridge}")
        page.loses("does not answer", within=".alerts")

        # Cockpit's shell covers its pages when the connection goes. A page alone has to say so.
        shell = page.driver.current_window_handle
        page.open_alone()
        page.tunnel.__exit__()
        page.shows("The connection is lost", "Reconnect", within=".alerts")
        page.expect_accessible("a lost connection")
        page.driver.switch_to.window(shell)
        page.shows("Disconnected", "Reconnect")
        page.picture(f"{node.suite}-lost")


@long
def test_text_stays_text(node):
    markup = "<img src=x onerror=alert(1)>&amp;\"'"
    words = f"-u bob; $(touch {SCRATCH}/ran) `touch {SCRATCH}/ran` {markup} 日本語"
    _cockpit.install(node)
    run = submit(node, "alice", "-G1 --note='<b>bold</b>'",
                 r"printf '<script>alert(1)</script>\n\033[31mred\033[0m \377\0 end\n'")
    with page_of(node, "alice") as page:
        page.click("Reserve now")
        page.fill({"For how long": "--help"})
        page.is_refused("Reserve", "--time")
        page.fill({"For how long": "1h", "Note": words})
        page.confirm("Reserve")
        expect.equal([grant["note"] for grant in node.status()["grants"]
                      if grant["kind"] == "reservation"], [words])
        page.shows(words)
        page.click("Extend")
        page.fill({"By how much": "--help"})
        page.is_refused("Extend", "--help")
        page.click("Close")
        page.click("Calendar")
        page.shows(words, within="table")
        expect.equal(page.count("img, b"), 0, "elements that users' text has made")
        page.click("Runs")
        page.click(run)
        page.shows("<b>bold</b>", "<script>alert(1)</script>\nred \ufffd? end")
        expect.equal(page.count("img, b, body script"), 0, "elements that users' text has made")
    node.root(f"[ ! -e {SCRATCH}/ran ]")


@long
@in_mode("slurm")
def test_under_slurm_it_shows_jobs(node):
    _cockpit.install(node)
    jobs = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"), ("bob", "--gres=gpu:a100:1"))
    for user in ("alice", "admin"):
        with page_of(node, user) as page:
            if user == "admin":
                page.set_admin()
            page.click("Usage")
            page.shows("Everyone's usage" if user == "admin" else "Your usage", "GPU-hours in all")
            page.click("Now")
            page.shows("alice", "bob", *(job.id for job in jobs), within="[data-key=Jobs]")
            page.shows("alice", "held", within=card("gpu 2"))
            expect.equal(page.text("nav a").split(), ["Now", "Usage"], "the screens")
            expect.equal(page.count("main button"), 0, f"the buttons of {user}")
            page.expect_accessible_everywhere("slurm")
