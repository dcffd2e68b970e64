"""The part of the benchmark that fills the calendar."""

import statistics

from measure import ROUNDS, compare, interleave
from store import fresh_store

from harness.lifecycle import clean_node

FIRST_HOUR = 24


def fill_calendar(node, model, count):
    """Copies a real booking: four users' in turn, of one to three hours, that overlap."""
    rows = []
    begin = int(model["Begin"])
    for n in range(count):
        start = begin + n // 2 * 3 * 3600
        row = {**model, "Id": f"L{1000 + n}", "Uid": 1001 + n % 4, "Begin": start,
               "User": ["alice", "bob", "carol", "dave"][n % 4], "Token": int(model["Token"]) - n,
               "Until": start + (1 + n % 3) * 3600, "Seats": f"{n % 2}*1"}
        rows.append("Booking " + " ".join(f"{key}={value}" for key, value in row.items()))
    node.root("systemctl stop gresd; { head -2 /run/gres/calendar; cat; } >/run/gres/new && "
              "mv /run/gres/new /run/gres/calendar && systemctl start gresd && gres check -q",
              stdin="\n".join([*rows, "End\n"]))
    assert node.root("gres calendar --json | grep -c '\"kind\": \"booking'").strip() == str(count)
    node.root("sleep 5")


def bench_calendar():
    samples = {10: [], 1000: []}
    with clean_node("none") as node:
        node.policy("MaxBooked=none", "BookAhead=365d")
        fresh_store(node)
        node.root("sed -i 's/LastId=[0-9]*/LastId=5000/; s/^Export$/Export LastId=5000/' "
                  "/var/lib/gres/export; rm -f /run/gres/counter")
        node.root(f"gres reserve -G a100:1 -t 1h --begin=+{FIRST_HOUR}h --user=alice --note=thesis")
        model = dict(pair.split("=") for pair in
                     node.root("grep ^Booking /run/gres/calendar").split()[1:])
        quiet = "as-user bob stopwatch sh -c '{} >/tmp/scratch/out 2>&1'".format
        commands = {
            "gres run before the first": "as-user bob stopwatch gres run -G a100:1 -t 1h -- true",
            "gres run without a limit": "as-user bob stopwatch gres run -G1 -- true",
            "a request that has to wait": quiet("! gres run -I -G a100:1 -- true"),
            "a new booking": quiet(f"gres reserve -G tesla:1 -t 1h --begin=+{FIRST_HOUR + 5}h")
            + "; gres release $(cat /tmp/scratch/out) >/dev/null"}
        for count in [*samples] * 2:
            fill_calendar(node, model, count)
            samples[count].append(interleave(node, commands, ROUNDS // 3 + 1)[0])
    for name in commands:
        many, few = (statistics.mean(ms[name] for ms in samples[n]) for n in (1000, 10))
        compare(f"{name}, 1,000 bookings / 10", many, few, 1.5)
