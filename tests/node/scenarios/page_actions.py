"""What users and admins do on the web page, judged by what the kernel then allows."""

import datetime
import re
import zoneinfo

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA

from . import _cockpit
from ._calendar import items, now
from ._cockpit import page_of
from ._driver import load_driver, work
from ._leases import await_no_lease, leases, refused, reserve, run, submit
from ._runs import await_runs, queue, show, span, sweep, view_of

MODE = "none"
LAST = True
SUITES = _cockpit.SUITES
A100S = GPUS[0] | GPUS[1]
HOUR = 3600


def id_in(outcome):
    return re.findall(r"L\d+", outcome)[-1]


def test_two_users_and_an_admin(node):
    _cockpit.install(node)
    node.policy("KillGrace=1s", "MaxTime=4h")
    load_driver(node)
    with page_of(node, "alice") as alice, page_of(node, "bob") as bob:
        alice.probe().expect(set())
        alice.click("Reserve now")
        alice.fill({"What": "gpu:tesla", "For how long": "2h", "Note": "thesis"})
        lease = id_in(alice.confirm("Reserve"))
        alice.probe().expect(TESLA)

        bob.shows("alice", "thesis", within="[data-key=Leases]")
        assert not any(map(bob.offers, ["Release", "Extend", "Drain", "Plan"]))
        bob.click("Reserve now")
        bob.fill({"What": "gpu:tesla", "For how long": "1h", "Note": "mine"})
        bob.is_refused("Reserve", "gres: ", "alice")
        expect.equal([bob.value("What"), bob.value("Note")], ["gpu:tesla", "mine"], "the form")
        bob.probe().expect(set())
        bob.click("If it is not free")
        bob.click("Reserve")
        alice.shows("bob", "mine", within="[data-key=Queue]")

        end = leases(node)[lease]["end"]
        alice.click(f"Extend {lease}")
        alice.fill({"By how much": "9h"})
        alice.is_refused("Extend", "MaxTime")
        alice.fill({"By how much": "1h"})
        alice.confirm("Extend")
        assert abs(leases(node)[lease]["end"] - end - HOUR) <= 2

        [pid] = work(node.session("alice"), "0")
        alice.shows("0.3 of 80 GiB")
        alice.click(f"Release {lease}")
        asked = alice.shows("gpu 2", f"gpu_work (process {pid})", "thesis", within="dialog")
        assert "logins" not in asked, asked
        expect.equal(node.alive(pid), {pid}, "the work, before the answer")
        alice.confirm(f"Release {lease}")
        expect.equal(node.alive(pid), set(), "the work")
        alice.probe().expect(set())
        lease = id_in(bob.shows("Reserved", within="#outcome"))
        bob.probe().expect(TESLA)

        with page_of(node, "admin") as admin:
            admin.shows("bob", within="[data-key=Leases]")
            assert not admin.offers("Drain") and not admin.offers("Release")
            admin.set_admin()
            admin.click("Drain gpu 2")
            admin.fill({"Reason": "a loud fan"})
            admin.confirm("Drain", "bob")
            bob.shows("a loud fan")
            assert not bob.offers("Extend"), "a lease on a drained GPU can be extended"
            admin.click(f"Release {lease}")
            admin.shows(f"{lease} of bob", within="dialog")
            admin.fill({"Reason": "the fan is changed"})
            admin.confirm(f"Release {lease}")
            bob.probe().expect(set())
            expect.contains(node.root("gres history --user bob --since 10m"), "the fan is changed")
            bob.shows("a loud fan", within="[data-key='Out of service']")
            refused(node, "bob", "run -I -G tesla:1 -- probe", 125, "drained")
            admin.picture(f"{node.suite}-admin")
            admin.confirm("Resume gpu 2")
            run(node, "bob", "-I -G tesla:1").expect(TESLA)
            admin.set_admin(False)
            expect.eventually(lambda: not admin.offers("Drain"), "no buttons of an admin")


@long
def test_a_gap_is_picked_and_booked(node):
    """The browser is in another zone than the node."""
    zone = zoneinfo.ZoneInfo("Europe/Berlin")
    today = datetime.datetime.fromtimestamp(now(node), zone).date()
    noon = datetime.datetime.combine(today + datetime.timedelta(1), datetime.time(12), zone)
    _cockpit.install(node)
    node.policy("KillGrace=1s", "BookAhead=400d")
    with page_of(node, "alice", zone=zone.key) as page:
        page.click("Calendar")
        page.fill({"Show": "1"})
        page.click("Next day")
        page.element("[data-key=timeline][aria-busy=false]")
        expect.contains(page.text("h2"), f" {noon.day} ")
        page.script("document.querySelector('.gap').scrollIntoView()")
        from selenium.webdriver import ActionChains
        ActionChains(page.driver).move_to_element_with_offset(page.element(".gap"), 4, 0) \
            .click().perform()
        expect.equal([page.value("From"), page.value("What")],
                     [f"{noon:%Y-%m-%dT%H:%M}", "gpu:a100"], "the form")
        page.fill({"How many": "2", "Note": "demo"})
        booking = id_in(page.confirm("Book"))
        item = items(node)[booking]
        expect.equal([item["begin"], item["end"], item["gpus"]],
                     [noon.timestamp(), noon.timestamp() + 2 * HOUR, [0, 1]])
        refused(node, "bob", "run -I -G a100:1 -- probe", 125, booking)
        page.shows("alice (you): demo", within=".timeline")

        page.click("Book")
        page.fill({"What": "gpu:a100", "From": f"{noon:%Y-%m-%dT13:00}"})
        page.is_refused("Book", "gres: ", "13:00 UTC" if noon.utcoffset().seconds == HOUR else "")
        march = datetime.date(today.year + (today.month > 2), 3, 31)
        page.fill({"From": f"{march - datetime.timedelta(march.isoweekday() % 7)}T02:30"})
        page.is_refused("Book", "The clocks skip")
        page.click("Close")

        page.click(f"Extend {booking}")
        page.confirm("Extend")
        expect.equal(items(node)[booking]["end"], item["end"] + HOUR)
        page.click(f"Cancel {booking}")
        page.shows("gpu:a100:2", "12:00", within="dialog")
        page.confirm(f"Cancel {booking}")
        run(node, "bob", "-I -G a100:2").expect(A100S)

        page.click("Today")
        page.fill({"GPUs of one type": "2"})
        page.click("Book 2 a100")
        page.confirm("Book", "from now")
        expect.eventually(lambda: page.probe().gres == A100S, "the booked GPUs")
        refused(node, "bob", "run -I -G a100:1 -t 1m -- probe", 125, "alice")


@long
def test_runs_are_held_retried_and_cancelled(node):
    _cockpit.install(node)
    node.policy("KillGrace=1s")
    blocker = reserve(node, "bob", "-G tesla:1")
    first = submit(node, "alice", "-G tesla:1", f"probe; [ -e {SCRATCH}/mended ] && sleep 999")
    array = sweep(node, "alice", "-G tesla:1 --array=1-3", "probe")
    with page_of(node, "alice") as page:
        page.confirm(f"Hold {first}")
        page.control(f"Unhold {first}")
        page.click(f"Cancel {span(array)}")
        page.shows("3 waiting runs", within="dialog")
        page.confirm(f"Cancel {span(array)}", "3 runs")
        node.root(f"gres release {blocker}")
        run(node, "bob", "-I -G tesla:1").expect(TESLA)
        expect.equal([list(queue(node)), show(node, "alice", first)["state"]], [[first], "held"])

        page.click("Runs")
        page.confirm(f"Unhold {first}")
        view_of(node, "alice", first).expect(TESLA)
        await_runs(node, "alice", [first], status=1)
        node.root(f"touch {SCRATCH}/mended")
        page.script("arguments[0].click(); arguments[0].click()", page.control(f"Retry {first}"))
        again = id_in(page.shows("runs again", within="#outcome"))
        view_of(node, "alice", again).expect(TESLA)
        page.probe().expect(set())
        expect.equal(queue(node), {}, "what a double click has queued besides")

        page.fill({"Id": f" {again.lower()}\n"})
        page.shows('"probe":', within=".log")
        page.click(f"Release {again}")
        page.shows("sleep 999", "after its success", within="dialog")
        page.confirm(f"Release {again}")
        await_no_lease(node)
        run(node, "bob", "-I -G tesla:1").expect(TESLA)
        page.script("location.hash = '#/runs/L99999999'")
        page.shows("you have no submitted run L99999999")


@long
def test_an_admin_acts_for_others(node):
    _cockpit.install(node)
    node.policy("KillGrace=1s")
    with page_of(node, "admin") as page:
        page.set_admin()
        page.click("Plan a maintenance")
        page.fill({"Reason": "new driver"})
        page.confirm("Drain the node")
        page.shows("Maintenance", "new driver", within=".alerts")
        refused(node, "bob", "run -I -G1 -- probe", 125, "maintenance")
        waiting = submit(node, "bob", "-G tesla:1", "probe")
        page.confirm(f"Hold {waiting}")
        refused(node, "bob", f"unhold {waiting}", 1, "root")
        with page_of(node, "bob") as bob:
            bob.control(f"Cancel {waiting}")
            assert not bob.offers("Unhold"), "bob is offered what root alone may do"
        page.confirm("End the maintenance")
        run(node, "carol", "-I -G tesla:1").expect(TESLA)
        page.confirm(f"Unhold {waiting}")
        view_of(node, "bob", waiting).expect(TESLA)

        page.click("Book")
        page.fill({"What": "gpu:a100", "How many": "2", "For the user": "carol"})
        booking = id_in(page.confirm("Book"))
        expect.equal(items(node)[booking]["user"], "carol")
        page.expect_accessible_everywhere("admin")
