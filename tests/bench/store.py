"""The parts of the benchmark that fill the store: a long queue, and a long history."""

import statistics
import time

from measure import ROUNDS, compare, gresd_mib, interleave, our_stack, report

from harness.lifecycle import clean_node
from scenarios._store import DATABASE, STORE, sql

USERS = range(20001, 20011)
COUNT = "WITH RECURSIVE n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {})"


def fresh_store(node):
    """The node's own comes back after the test."""
    node.defer(f"systemctl stop gresd; rm -rf {STORE} /run/gres; mv {STORE}.kept {STORE}; "
               "systemctl start gresd")
    node.root(f"systemctl stop gresd; mv {STORE} {STORE}.kept; systemctl start gresd; "
              "gres check -q")


def fill_queue(node, model, count):
    """Copies a real run for the users in turn, each time with another time limit."""
    number = int(model[1:])
    node.root("systemctl stop gresd; rm -r /run/gres/queue /run/gres/counter")
    sql(node, f"""BEGIN; DELETE FROM runs WHERE id != {number}; DELETE FROM launches;
        {COUNT.format(count)} INSERT INTO runs (id, uid, user, is_local, state, ticket, revision,
            log, kept, batch, command, directory)
        SELECT 1000 + i, {USERS[0]} + i % 10, 'u' || ({USERS[0]} + i % 10), 1, 'waiting',
            replace(replace(ticket, 'Id={model} Uid=1001 User=alice',
                            printf('Id=L%d Uid=%d User=u%d', 1000 + i,
                                   {USERS[0]} + i % 10, {USERS[0]} + i % 10)),
                    'Time=60', 'Time=' || (3600 + i)), 0, log, kept, 1000 + i, command, directory
            FROM runs, n;
        INSERT INTO launches SELECT id, id, limits, record FROM runs, model
            WHERE state = 'waiting';
        COMMIT""", seconds=600)
    node.root(f"sed -i 's/LastId=[0-9]*/LastId=20000/' {STORE}/export; systemctl start gresd")
    node.wait_until(f"sleep 2; [ -e /run/gres/queue/L{999 + count} ]", 900)
    node.root("sleep 5")


def hand_over_ms(node, count=20):
    """Lets runs through one GPU, and times from the first one's start to the last one's."""
    node.root(f"rm -f /tmp/scratch/starts; install -m 666 /dev/null /tmp/scratch/starts; "
              f"gres resume gpu:2; until [ $(wc -l </tmp/scratch/starts) -gt {count} ]; "
              "do sleep 3; done; gres drain gpu:2 --reason=bench; "
              "await 60 \"! compgen -G '/run/gres/users/200*/grant.*'\"", seconds=900)
    starts = [int(line) / 1e6 for line in node.root("cat /tmp/scratch/starts").split()]
    return statistics.median(later - earlier for earlier, later in zip(starts, starts[1:]))


def bench_backlog():
    samples = {100: [], 10000: []}
    with clean_node("none") as node:
        node.preserve("/etc/passwd")
        node.root(f"for uid in $(seq {USERS[0]} {USERS[-1]}); do echo u$uid:x:$uid:100::/:/bin/sh; "
                  "done >>/etc/passwd")
        node.policy("Queue=fair", "Match User=bob NoGrant=lease:gpu:a100:1")
        fresh_store(node)
        node.root("gres drain gpu:2 --reason=bench")
        node.session("bob", "exec gres run --fence bash").probe()
        node.root("gres release --user bob --reason=bench")
        model = node.root("as-user alice gres submit -G tesla:1 -t 1m -o /dev/null -- "
                          "sh -c 'date +%s%N >>/tmp/scratch/starts'").strip()
        sql(node, "CREATE TABLE model AS SELECT limits, record FROM launches")
        node.root(f"gres release {model}")
        commands = {
            "a submit": f"setpriv --reuid {USERS[0]} --regid 100 --clear-groups env -C / stopwatch "
                        "sh -c 'exec gres submit -G tesla:1 -o /dev/null true >/dev/null'",
            "a login that takes a lease": our_stack(node, "ours").replace(" alice", " bob"),
            "gres run on a free GPU": "as-user bob stopwatch gres run -G a100:1 -- true"}
        peak = 0
        for count in [*samples] * 2:
            fill_queue(node, model, count)
            ms = interleave(node, commands, ROUNDS // 3 + 1)[0]
            samples[count].append({**ms, "a hand-over": hand_over_ms(node)})
            node.root(f"gres status >/dev/null; gres release --user u{USERS[1]} --reason=bench",
                      seconds=600)
            peak = max(peak, gresd_mib(node, "VmHWM"))
    for name in samples[100][0]:
        long, short = (statistics.mean(ms[name] for ms in samples[n]) for n in (10000, 100))
        compare(f"{name}, 10,000 runs waiting / 100", long, short, 1.5)
    report("gresd with 10,000 runs waiting", peak, 16, unit=" MiB")


def add_grants(node, count, first, last):
    """Of 20 users, from a second to a week long, starting evenly between two times."""
    sql(node, f"""{COUNT.format(count)} INSERT INTO history
        SELECT 'H' || i, 3000 + i % 20, 'h' || (i % 20), NULL, 'gpu 0 (a100)', 'a100:1/1',
            {first} + i * {last - first} / {count},
            {first} + i * {last - first} / {count} + (1 << i % 20),
            'ended', 'its last process exited', NULL, i % 20 + 1, NULL, 0, i % 100
        FROM n""", seconds=3000)


def bench_history():
    """The month lies in the middle of the long history, so neither of its ends is an easy bound."""
    day = 86400
    since = int(time.time()) - 1500 * day
    until = since + 30 * day
    command = {"report": f"stopwatch sh -c 'exec gres report --since @{since} --until @{until} "
                         "--csv >/tmp/scratch/report'"}
    with clean_node("none") as node:
        fresh_store(node)
        add_grants(node, 10000, since, until)
        short = interleave(node, command, ROUNDS // 2 + 1)[0]["report"]
        sums = node.root("cat /tmp/scratch/report")
        add_grants(node, 495000, since - 1480 * day, since - 7 * day)
        add_grants(node, 495000, until + 1, until + 1460 * day)
        long = interleave(node, command, ROUNDS // 2 + 1)[0]["report"]
        assert node.root("cat /tmp/scratch/report") == sums and sums.count("a100") == 20, sums
        node.root("gres history --since @1 --json >/dev/null", seconds=600)
        peak = gresd_mib(node, "VmHWM")
        size = int(node.root(f"stat -c %s {DATABASE}")) / 2**20
    compare("a month's report, of 1,000,000 grants / of 10,000", long, short, 2)
    report("gresd after the history of 1,000,000 grants", peak, 16, f"{size:.0f} MiB on the disk",
           " MiB")
