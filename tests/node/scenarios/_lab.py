"""A lab as it looks on a working day, for `make demo-web` and the page's pictures."""

import random

from harness.layout import UIDS

from ._calendar import book, now
from ._driver import STATE, load_driver
from ._leases import reserve
from ._runs import await_runs, done
from ._store import sql

HOUR, DAY = 3600, 86400
TRAIN = r"""#!/bin/bash
# Usage: train GPU_MIB [EPOCHS [STATUS]]
[ "$1" = 0 ] || gpu_work -m "$1" 0 >/dev/null
for ((epoch = 1; epoch <= ${2:-100000}; epoch++)); do
    printf 'epoch %d  50%%\repoch %d  loss 0.%04d\n' $epoch $epoch $((90000 / (epoch + 9)))
    [ -n "$2" ] || sleep 4
done
[ -z "$3" ] || echo "RuntimeError: the loss is NaN" >&2
exit "${3:-0}"
"""
VARY_LOADS = ("while sleep 7; do for gpu in 0 1; do "
              f"echo $((72 + RANDOM % 28)) >{STATE}/load.$gpu; done; done")


def invent_history(node, today):
    """Four weeks of leases. They cannot be lived, so they go into the database as rows."""
    chance, rows = random.Random(7), []
    for index, kind in enumerate(["a100", "a100", "tesla"]):
        start = today - 28 * DAY
        while (until := start + chance.randint(1, 14) * HOUR) < today - HOUR:
            user = chance.choice(["alice", "alice", "alice", "bob", "bob", "carol", "dave"])
            rows.append(f"('H{len(rows)}', {UIDS[user]}, '{user}', 'gpu {index} ({kind})', "
                        f"'{kind}:1/1', {start}, {until}, 'ended', 'released', "
                        f"{(until - start).bit_length()}, {chance.randint(35, 98)})")
            start = until + chance.randint(0, 9) * HOUR
    node.defer("sqlite3 /var/lib/gres/gres.db '.timeout 20000' "
               "\"DELETE FROM history WHERE id GLOB 'H*'\"")
    sql(node, "INSERT INTO history (id, uid, user, gres, usage, start, until, state, reason, span, "
              f"load) VALUES {', '.join(rows)}; "
              f"UPDATE meta SET history_begins = min(history_begins, {today - 28 * DAY})")


def live_in(node):
    """Returns the id of alice's run that keeps writing its log."""
    node.policy("DefaultTime=8h", "Queue=fair", "KillGrace=2s")
    node.write("/etc/gres/gres.conf", node.root("grep Name=gpu\\ Type /opt/node/gres.conf"))
    load_driver(node, autodetect=False, size_2=16384, slice_size=5120, persistent=1,
                load_0=94, load_1=81, load_2=12)
    node.write("/usr/local/bin/train", TRAIN, "755")
    node.defer("systemctl stop vary-loads; gres resume gpu:4")
    node.root(f"systemd-run -q --collect -u vary-loads bash -c '{VARY_LOADS.replace('$', '$$')}'")
    hour = now(node) // HOUR * HOUR
    invent_history(node, hour)

    def submit(user, arguments):
        return done(node, user, f"submit {arguments}").split()

    await_runs(node, "alice", submit("alice", "-G a100:1 --note='warm-up' train 0 20") +
               submit("alice", "-G a100:1 --note='higher rate' train 0 12 1"), status=1)
    [run] = submit("alice", "--index=0 -t 30h --note='protein model' train 61000")
    submit("bob", "--index=1 -t 6h --note='ablation' train 38000")
    submit("dave", "-G tesla:1 --gpu-mem=6G -t 3h --note='notebook' train 4200")
    reserve(node, "carol", "-G tesla:1 --gpu-mem=4G -t 5h --note='course work'")
    node.root("gres drain gpu:4 --reason='ECC errors; the vendor is asked'")
    book(node, "carol", "-G a100:2 -t 14h --note='paper deadline'", hour + 44 * HOUR)
    book(node, "bob", "-G tesla:1 -t 9h --note='class'", hour + 22 * HOUR)
    book(node, "alice", "-G a100:1 -t 36h --note='final runs'", hour + 90 * HOUR)
    submit("bob", "-G a100:1 -t 2h --array=1-12 --note='seeds' train 20000")
    submit("alice", "-G a100:2 -t 4h --note='evaluation' train 30000")
    return run
