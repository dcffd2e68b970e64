"""gres reserve --begin and gres calendar."""

import datetime
import json
import re
import shlex
import subprocess
from pathlib import Path

from harness import expect, install, long
from harness.layout import GPUS, SCRATCH, TESLA

from ._calendar import await_lease, book, items, named_limit, now, set_date
from ._common import QUICK_KILL
from ._driver import load_driver
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run, submit
from ._runs import done, kill_gresd, queue

MODE = "none"
LAST = True
A100S = GPUS[0] | GPUS[1]
HOUR = 3600
# Debian's python3-icalendar, which another python3 on the PATH would not find.
READ_ICS = """
import icalendar, json, sys
events = icalendar.Calendar.from_ical(sys.stdin.buffer.read()).walk("VEVENT")
assert not any(event.errors for event in events)
json.dump({str(event["UID"]).split("@")[0]: [
    str(event["SUMMARY"]), str(event.get("DESCRIPTION", "")), event["DTSTART"].dt.timestamp(),
    event["DTEND"].dt.timestamp()] for event in events}, sys.stdout)
"""


def test_a_booking_is_kept(node):
    node.policy(QUICK_KILL)
    shell = node.session("alice", terminal=True)
    shell.probe().expect(set())
    begin = now(node) + 25
    booking = book(node, "alice", "-G tesla:1 -t 1h", begin)
    waiter = Command(node, "bob", "-G tesla:1").waits(f"run into booking {booking} of alice")
    run(node, "carol", "-I -G tesla:1 -t 8s").expect(TESLA)
    refused(node, "bob", f"release {booking}", 1, "is alice's, not yours")

    shell.expect(f"your booking has begun as lease {booking}")
    assert 0 <= await_lease(node, booking)["start"] - begin <= 2, "it did not begin on time"
    shell.probe().expect(TESLA)
    node.probe("bob").expect(set())
    waiter.waits(f"held by alice .{booking}")
    done(node, "alice", f"release {booking}")
    waiter.started().expect(TESLA)


@long
def test_refusals_name_what_works(node):
    node.policy("MaxBooked=10", "Match User=dave BookAhead=none",
                "Match User=carol Hours=Mon-Sun/09:00-17:00 MaxTime=1h")
    lease = reserve(node, "bob", "-G a100:1 -t 2h")
    end = leases(node)[lease]["end"]
    refusal = gres(node, "alice", "reserve -G a100:2 -t 3h --begin=+1h")
    expect.equal((refusal.status, refusal.out), (1, ""))
    booking = reserve(node, "alice", "-G a100:2 -t 3h " + re.search("--begin=.*", refusal.err)[0])
    assert end < items(node)[booking]["begin"] <= end + 70, "the first time that works"
    refused(node, "bob", f"extend {lease} 1h", 1, f"booking {booking} of alice", "it can have")
    refused(node, "root", f"extend {lease} 1h", 1, f"booking {booking} of alice")
    expect.equal(leases(node)[lease]["end"], end, "the end of the earlier lease")

    refused(node, "bob", "run -I -G a100:1 -t 3h probe", 125, f"booking {booking}", "would fit")
    late = gres(node, "alice", "submit -G a100:1 probe")
    expect.contains(late.err, f"will wait, as it would run into booking {booking}", "would fit")
    run(node, "alice", f"-I -G a100:1 -t {named_limit(late.err)}").expect(GPUS[1])

    refused(node, "alice", "reserve -G1 -t 5h --begin=+2d", 1, "MaxBooked=", "-t 4h would fit")
    refused(node, "alice", "reserve -G1 -t 1h --begin=+15d", 1, "BookAhead=14d")
    refused(node, "alice", "reserve -G1 -t 1h --begin=2h", 1, "in the past", "+2h")
    refused(node, "alice", "reserve -G1 -t 1h --begin=soon", 2, "--begin", "'fri 14:00'")
    refused(node, "alice", "reserve -G1 -t 1h --begin=+2d --user=bob", 1, "only root")
    refused(node, "carol", "reserve -G tesla:1 -t 2h --begin='tomorrow 10:00'", 1, "MaxTime=1h")
    reserve(node, "carol", "-G tesla:1 -t 2h --begin='tomorrow 20:00'")
    refused(node, "dave", "reserve -G1 -t 1h --begin=+3d", 1, "BookAhead=none")
    for_dave = node.root("gres reserve -G3 -t 2d --begin=+30d --user=dave").strip()
    expect.contains(done(node, "alice", f"extend {booking} 1h"), "for 4h")

    refused(node, "alice", f"show {booking}", 1, "is a booking")
    refused(node, "alice", f"submit -j {booking} true", 125, "has not begun")
    done(node, "alice", "release --all")
    expect.equal(items(node)[for_dave]["user"], "dave")
    assert booking in items(node), "release --all took the booking"
    node.root("gres release --user dave --reason=over")
    done(node, "alice", f"release {booking}")
    assert not {booking, for_dave} & set(items(node)), "bookings that were released"
    run(node, "alice", "-I -G a100:1").expect(GPUS[1])


@long
def test_many_book_at_once(node):
    begin = now(node) + 40
    node.root(f"for user in alice bob carol dave; do for n in 1 2 3 4; do as-user $user gres "
              f"reserve -G1 -t 1h --begin=@{begin} >>{SCRATCH}/won 2>>{SCRATCH}/lost & done; done; "
              "wait")
    won = node.root(f"cat {SCRATCH}/won").split()
    expect.equal((len(won), node.root(f"grep -c 'first time' {SCRATCH}/lost")), (len(GPUS), "11\n"))
    flood = submit(node, "bob", "-G1 -t 1h --array=1-200", "true").split()
    kill_gresd(node)
    node.root("for n in 1 2 3 4; do timeout 45 sh -c 'while :; do :; done' >/dev/null 2>&1 & done")
    begun = [await_lease(node, booking) for booking in won]
    assert all(lease["start"] - begin <= 5 for lease in begun), begun
    expect.equal(sorted(lease["gres"][0]["index"] for lease in begun), [0, 1, 2, 3, 4])
    expect.equal(list(queue(node)), flood, "the runs that wait")
    done(node, "bob", "release --waiting")


@long
def test_shares_are_booked(node):
    load_driver(node, autodetect=False)
    begin = now(node) + 20
    first, second = (book(node, user, "-G tesla:1 --gpu-mem=30G -t 1h", begin)
                     for user in ("alice", "bob"))
    refused(node, "carol", f"reserve -G tesla:1 --gpu-mem=30G -t 1h --begin=@{begin}", 1,
            "cannot be guaranteed")
    refused(node, "carol", "run -I -G tesla:1 --gpu-mem=30G probe", 125, "run into booking")
    run(node, "carol", "-I -G tesla:1 --gpu-mem=8G").expect(TESLA)
    expect.equal([await_lease(node, booking)["gres"][0]["share"] for booking in (first, second)],
                 [30 << 30] * 2)
    node.probe("bob").expect(TESLA)
    node.probe("carol").expect(set())


@long
def test_a_drained_gpu_costs_the_latest_made(node):
    node.defer("gres resume gpu:0; true")
    shell = node.session("bob", terminal=True)
    shell.probe()
    begin = now(node) + 5 * HOUR
    kept = book(node, "alice", "-G a100:1 -t 2h", begin + HOUR)
    lost = book(node, "bob", "-G a100:1 -t 2h", begin)
    node.root("gres drain gpu:0 --reason=fan")
    shell.expect(f"booking {lost} from .* no longer fits, as gpu 0 is drained: fan", 15)
    expect.equal([items(node)[kept][key] for key in ("warning", "gpus")], [None, [1]])
    expect.contains(gres(node, "bob", "status").out, "no longer fits")
    node.root("gres resume gpu:0")
    shell.expect("fits again", 15)


@long
def test_a_booking_outlasts_a_reboot_and_a_step_into_summer_time(node):
    node.policy("BookAhead=800d")
    node.preserve("/etc/localtime")
    install.upload(node, {f"{SCRATCH}/zone": Path("/usr/share/zoneinfo/Europe/Berlin")})
    node.root(f"cp --remove-destination {SCRATCH}/zone /etc/localtime && sync")
    year = datetime.date.fromtimestamp(now(node)).year + 1
    spring, autumn = (max(day for day in (datetime.date(year, month, n) for n in range(25, 32))
                          if day.weekday() == 6) for month in (3, 10))
    asked = "reserve -G a100:2 -t 3h --begin='{} {}'".format
    refused(node, "alice", asked(spring, "02:30"), 2, "does not exist")
    refused(node, "alice", asked(autumn, "02:30"), 2, "ambiguous", "CEST", "CET")
    booking = done(node, "alice", asked(spring, "09:00")).strip()
    begin = int(datetime.datetime.fromisoformat(f"{spring}T09:00+02:00").timestamp())

    node.reboot(sync=False)
    expect.equal(items(node)[booking]["begin"], begin, "its begin")
    refused(node, "bob", "run -I -G a100:1 probe", 125, f"booking {booking}")
    node.probe("alice").expect(set())
    set_date(node, begin - 5)
    assert 0 <= await_lease(node, booking, 30)["start"] - begin <= 5, "it did not begin on time"
    node.probe("alice").expect(A100S)
    node.probe("bob").expect(set())
    done(node, "alice", f"release {booking}")


@long
def test_a_booking_that_nobody_uses_is_released(node):
    """IdleTime= stands in for the hour, which the unit tests wait out."""
    node.policy("IdleTime=20s")
    shell = node.session("bob")
    begin = now(node) + 8
    unused = book(node, "alice", "-G a100:1 -t 1h", begin)
    used = book(node, "bob", "-G tesla:1 -t 1h", begin)
    await_lease(node, used)
    holder = shell.hold(*TESLA)
    await_no_lease(node, unused)
    expect.contains(node.events(event="end", user="alice")[0]["GRES_REASON"], "nobody used")
    expect.equal((list(leases(node)), node.alive(holder)), ([used], {holder}))


def test_the_calendar_as_text_and_ics(node):
    notes = ["a;b,c: \"d\" \\ e", "x\r\nEND:VEVENT\r\nBEGIN:VEVENT", "日本語のメモ🙂" * 9,
             "\x1b[2J" + "w" * 190]
    begin = now(node) + 30 * HOUR
    lease = reserve(node, "bob", "-G tesla:1")
    bookings = [book(node, "alice", f"-G1 -t 2h --note={shlex.quote(note)}", begin + n * HOUR)
                for n, note in enumerate(notes)]

    text = done(node, "carol", "calendar")
    expect.contains(text, f"lease {lease} of bob", f"booking {bookings[0]} of alice",
                    "Free to book")
    assert "\x1b" not in text and max(map(len, text.splitlines())) == 80, text
    ics = bytes.fromhex(done(node, "carol", "calendar --ics | od -An -v -tx1"))
    events = json.loads(subprocess.run(["/usr/bin/python3", "-c", READ_ICS], input=ics, check=True,
                                       stdout=subprocess.PIPE).stdout)
    expect.equal(sorted(events), sorted([lease, *bookings]), "the events")
    for n, (booking, note) in enumerate(zip(bookings, notes)):
        start = begin + n * HOUR
        expect.equal(events[booking], [f"alice: gpu:1 ({booking})", re.sub("[\r\n\x1b]", "?", note),
                                       start, start + 2 * HOUR])
