"""gres submit --yield, and the hours of gres report."""

import csv
import io
import json
import re

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.image import TREE
from harness.view import View

from ._calendar import await_lease, book, now
from ._common import QUICK_KILL
from ._driver import load_driver
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run, submit
from ._runs import await_lines, await_runs, done, kill_gresd, lines, notify, show, shown, view_of

MODE = "none"
STAY = "probe; exec sleep 999"
MODEL = f"""
import os, time
STEPS = 1000000

def train_step(state):
    with open("steps", "a") as steps:
        print(state["step"], file=steps)
    time.sleep(0.1)
    if os.path.exists("{SCRATCH}/enough"):
        state["step"] = STEPS - 1
"""


def await_starts(node, user, yielder, count):
    probes = f"as-user {user} gres logs {yielder} | grep -c '\"probe\":'"
    node.wait_until(f"[ $({probes}) = {count} ]", 90)
    return View.all_in(gres(node, user, f"logs {yielder}").out)[-1]


def test_a_run_gives_way_and_starts_again(node):
    node.policy(QUICK_KILL, "Match User=alice MaxGRES=gpu:0")
    refused(node, "alice", "submit -G tesla:1 true", 125, "MaxGRES")
    yielder = submit(node, "alice", "-G tesla:1 --yield", f"echo restarts $GRES_RESTARTS; {STAY}")
    view_of(node, "alice", yielder).expect(TESLA)
    refused(node, "bob", "run -I -G tesla:1 probe", 125, "runs that yield")
    run(node, "bob", "-G tesla:1").expect(TESLA)

    await_starts(node, "alice", yielder, 2).expect(TESLA)
    log = gres(node, "alice", f"logs {yielder}").out
    assert re.search("restarts 0.*it gave way to request L.*restarts 1", log, re.S), log
    expect.equal([show(node, "alice", yielder)[key] for key in ("state", "restarts")],
                 ["running", 1])


@long
def test_the_manuals_training_loop(node):
    loop, = re.findall(r"```python\n(.*?)```", (TREE / "docs/calendar.md").read_text(), re.S)
    node.write(f"{SCRATCH}/train.py", loop)
    node.write(f"{SCRATCH}/model.py", MODEL)
    yielder = node.root(f"as-user alice env -C {SCRATCH} gres submit -G tesla:1 --yield "
                        f"--signal=USR1@60 {notify('echo $GRES_STATUS >>told')} -- "
                        "python3 train.py").strip()
    follower = submit(node, "alice", f"-c1 --after={yielder}", "true")
    node.root(f"as-user alice gres logs -f {yielder} >{SCRATCH}/followed 2>&1 &")
    for _ in range(2):
        count = len(await_lines(node, f"{SCRATCH}/steps", len(lines(node, f"{SCRATCH}/steps")) + 5))
        began = now(node)
        run(node, "bob", "-G tesla:1").expect(TESLA)
        assert now(node) - began < 30, "it waited for the whole time of the signal"
        expect.equal(show(node, "alice", follower)["state"], "waiting")
    await_lines(node, f"{SCRATCH}/steps", len(lines(node, f"{SCRATCH}/steps")) + 5)
    node.root(f"touch {SCRATCH}/enough")
    await_runs(node, "alice", [yielder, follower])

    steps = lines(node, f"{SCRATCH}/steps")
    expect.equal(steps, [str(n) for n in range(len(steps))], "the steps, each once")
    assert len(steps) > count, "it did not go on"
    node.wait_until(f"grep -q 'has ended' {SCRATCH}/followed")
    expect.contains(node.root(f"cat {SCRATCH}/followed"), "start 0 at step 0", "has to give way",
                    "start 2 at step")
    expect.equal(await_lines(node, f"{SCRATCH}/told", 1), ["0"], "the notices")
    assert f'"{yielder}"' not in done(node, "alice", "history --failed --json"), "it has not failed"


@long
def test_the_youngest_makes_room_for_a_booking_in_time(node):
    node.policy("KillGrace=8s")
    stubborn = f"trap '' TERM; trap 'date +%s >>{SCRATCH}/told' USR1; probe; " \
               "while :; do sleep 1 & wait; done"
    old, young = (submit(node, "alice", "-G a100:1 --yield --signal=USR1@5", stubborn)
                  for _ in range(2))
    files = [view_of(node, "alice", yielder).gres for yielder in (old, young)]
    begin = now(node) + 35
    booking = book(node, "bob", "-G a100:1 -t 1h", begin)
    kill_gresd(node)

    assert 0 <= await_lease(node, booking)["start"] - begin <= 2, "it did not begin on time"
    node.probe("bob").expect(files[1])
    told, = lines(node, f"{SCRATCH}/told")
    assert 20 <= begin - int(told) <= 23, f"the signal came {begin - int(told)} s ahead"
    expect.equal(shown(node, "alice", [old, young], "state"), ["running", "waiting"])
    done(node, "bob", f"release {booking}")
    await_starts(node, "alice", young, 2).expect(files[1])


@long
def test_a_release_while_it_gives_way(node):
    node.policy("KillGrace=15s")
    yielder = submit(node, "alice", "-G tesla:1 --yield", f"trap '' TERM; {STAY}")
    view_of(node, "alice", yielder)
    waiter = Command(node, "bob", "-G tesla:1", then="true")
    node.wait_until(f"grep -q State=ending /run/gres/users/*/grant.{yielder}")
    done(node, "alice", f"release {yielder}")
    waiter.started().expect(TESLA)
    await_no_lease(node)
    expect.equal((show(node, "alice", yielder)["state"], node.status()["queue"]), ("cancelled", []))


@long
def test_a_login_and_a_crowd_get_past_them(node):
    node.policy(QUICK_KILL, "Match User=carol NoGrant=lease:gpu:tesla:1")
    yielders = submit(node, "alice", "-G1 --yield --array=1-30", STAY).split()
    expect.eventually(lambda: shown(node, "alice", yielders[:5], "state") == ["running"] * 5,
                      "they fill the node", 90)
    node.probe("carol").expect(TESLA)
    crowd = [Command(node, user, "-G1", then="true") for user in ("bob", "dave") * 6]
    assert all(command.started().gres in GPUS for command in crowd), "a command without one GPU"
    expect.eventually(lambda: sorted(leases(node)) == sorted(yielders[:5]), "they are back", 90)
    expect.equal(set(shown(node, "alice", yielders, "state")) - {"running"}, {"waiting"})
    done(node, "alice", "release --all")


@long
def test_the_hours_held_and_used(node):
    load_driver(node, autodetect=False, load_2=50, load_0=100, load_1=100)
    node.preserve("/etc/group", "/etc/gshadow")
    node.root("groupadd vision && groupadd speech && gpasswd -M alice,bob vision && "
              "gpasswd -M bob speech")
    since = now(node)
    reservation = reserve(node, "bob", "-G tesla:1")
    yielder = submit(node, "alice", "-G a100:1 --yield", STAY)
    node.wait_until(f"grep -q LoadSeconds /run/gres/users/*/grant.{reservation}", 120)
    node.root(f"gres release {reservation} {yielder}")

    def report(options):
        return json.loads(node.root(f"gres report --json {options}"))

    users = {row["user"]: row for row in report(f"--since @{since} --by user")["usage"]}
    alice, bob = users["alice"], users["bob"]
    assert bob["gpu_hours"] > 20 / 3600 and bob["yielding_gpu_hours"] == 0, bob
    assert abs(bob["used_gpu_hours"] - bob["gpu_hours"] / 2) < 1e-6, bob
    assert alice["used_gpu_hours"] == alice["yielding_gpu_hours"] == alice["gpu_hours"] > 0, alice
    by_group = report(f"--since @{since} --by group")
    groups = {row["group"]: row["gpu_hours"] for row in by_group["usage"]}
    expect.equal((groups["speech"], groups["vision"]), (bob["gpu_hours"], by_group["gpu_hours"]))

    month = node.root("date +%Y-%m").strip()
    rows = csv.DictReader(io.StringIO(node.root(f"gres report --month={month} --by=type --csv")))
    assert float({row["type"]: row for row in rows}["tesla"]["used_gpu_hours"]) > 0, "tesla's row"
    expect.contains(node.root(f"gres report --since @{since} --by=group"), "GROUP", "USED",
                    "YIELDING", "50%", "Total")
    expect.equal([row["user"] for row in
                  json.loads(done(node, "bob", "report --month=this --by=user --json"))["usage"]],
                 ["bob"], "what a user sees")
    refused(node, "bob", "report --month=2026-13", 2, "is not a month")
    refused(node, "bob", "report --by=planet", 2, "user, group or type")
