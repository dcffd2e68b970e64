"""Arrays, and gres retry."""

import json

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA
from harness.node import together

from ._leases import gres, leases, refused, reserve, run, submit
from ._runs import (SIGN, STARTS, STAY, await_lines, await_runs, done, kill_gresd, let_end, lines,
                    notify, queue, show, shown, span, sweep, view_of)
from ._store import DATABASE, STORE, await_stored, sql
from .slurm_faults import kill_gresd_at

MODE = "none"


def count_waiting(node):
    """In the database, and in the queue."""
    return (int(sql(node, "SELECT count(*) FROM runs WHERE state = 'waiting'")),
            int(node.root("ls /run/gres/queue | wc -l")))


def test_a_sweep_fails_and_is_retried(node):
    told = f"{SCRATCH}/told"
    runs = sweep(node, "alice", f"-G a100:1 --array=4-5 -o {SCRATCH}/%a.log",
                 f"[ $GRES_ARRAY_INDEX = 4 ] || cat {SCRATCH}/data || exit 3")
    last = submit(node, "alice", f"-G tesla:1 --after={span(runs)} "
                  + notify(f"echo $GRES_ID $GRES_STATUS $GRES_REASON >>{told}"), "probe")
    expect.contains(await_lines(node, told, 1)[0], f"{last} 125 ", runs[1])
    expect.equal(shown(node, "alice", [*runs, last], "state"), ["succeeded", "failed", "cancelled"])
    expect.contains(node.root(f"cat {SCRATCH}/5.log; touch {SCRATCH}/data"), "No such file")

    again = done(node, "alice", f"retry --failed {runs[0]}-{last}").split()
    again = show(node, "alice", span(again))
    expect.equal([(each["retry_of"], each["index"], each["after"]) for each in again],
                 [(runs[1], 5, None), (last, None, again[0]["id"])], "the retries")
    expect.equal([line.split()[:2] for line in await_lines(node, told, 2)],
                 [[last, "125"], [again[1]["id"], "0"]], "the notices")
    view_of(node, "alice", again[1]["id"]).expect(TESLA)


@long
def test_an_array_keeps_to_its_limit(node):
    marks = f"{SCRATCH}/marks"
    runs = sweep(node, "alice", f"-G1 --array=1,3,10-18:4%2 -o {SCRATCH}/%a-%j.log",
                 f"echo 1 >>{marks}; echo $GRES_ARRAY_INDEX; {SIGN}; {STAY}; echo -1 >>{marks}")
    expect.equal(set(await_lines(node, STARTS, 2)), set(runs[:2]), "the first to start")
    expect.contains(queue(node)[runs[2]], span(runs), "at most 2")
    array, = node.status()["arrays"]
    expect.equal((array["name"], array["running"], array["waiting"]), (span(runs), 2, 3))
    # The three that wait could use any GPU, and keep none.
    run(node, "bob", "-I -G 1g.5gb:2").expect(GPUS[3] | GPUS[4])

    kill_gresd(node)
    done(node, "alice", f"top {runs[4]}")
    let_end(node, runs[0])
    expect.equal(await_lines(node, STARTS, 3)[2:], [runs[4]], "the next to start")
    let_end(node, *runs)
    await_runs(node, "alice", [span(runs)])
    steps = list(map(int, lines(node, marks)))
    expect.equal((len(steps), max(sum(steps[:n]) for n in range(len(steps)))), (10, 2),
                 "the starts and ends, and the most at once")
    for index, each in zip((1, 3, 10, 14, 18), runs):
        expect.equal(lines(node, f"{SCRATCH}/{index}-{each}.log")[0], str(index), "the log")


@long
def test_a_file_of_commands(node):
    def submit_file(text, options=""):
        return node.try_root(f"as-user alice env SHELL=/bin/bash gres submit -G tesla:1 {options} "
                             f"-o {SCRATCH}/%a.log --file=-", stdin=text)

    text = "# rates\necho {a,b} \"it's\" $GRES_ARRAY_INDEX\n\necho é | cat"
    # As Notepad and PowerShell save it.
    for saved in (text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig")):
        runs = submit_file(saved, "--array=%1").out.split()
        await_runs(node, "alice", runs)
        expect.equal(shown(node, "alice", runs, "index"), [2, 4], "the indexes")
        expect.equal(node.root(f"cd {SCRATCH}; cat 2.log 4.log | grep -v ^gres:; rm ?.log"),
                     "a b it's 2\né\n", "the output")

    reserve(node, "bob", "-G tesla:1")
    for saved, words in (b"true\ntrue\nec\0ho\n", "3"), (b"# nothing\n\n", "no command"):
        result = submit_file(saved)
        expect.equal((result.status, result.out, count_waiting(node)), (125, "", (0, 0)))
        expect.contains(result.err, words)


@long
def test_the_largest_array_is_whole_or_refused(node):
    def submit_array(indexes):
        return node.try_root(f"as-user alice gres submit -G tesla:1 --array={indexes} true",
                             seconds=600)

    def expect_refusal(indexes, waiting):
        result = submit_array(indexes)
        expect.equal((result.status, result.out, count_waiting(node)), (125, "", (waiting,) * 2))
        expect.contains(result.err.replace(",", ""), "10000")

    node.defer("gres release --user alice --reason=over; true")
    reserve(node, "bob", "-G tesla:1")
    expect_refusal("0-10000", 0)
    single = submit(node, "alice", "-G tesla:1", "true")
    expect_refusal("1-10000", 1)
    done(node, "alice", f"release {single}")

    runs = submit_array("1-10000").out.split()
    expect.equal(runs, [f"L{int(runs[0][1:]) + n}" for n in range(10000)], "the ids")
    expect.eventually(lambda: count_waiting(node) == (10000, 10000), "all have tickets", 120)
    expect_refusal("1-2", 10000)
    expect.equal(show(node, "alice", runs[-1])["index"], 10000, "the last index")
    assert len(done(node, "alice", "status").splitlines()) < 40, "an array is one line"
    run(node, "carol", "-I -G a100:2").expect(GPUS[0] | GPUS[1])
    node.root(f"as-user alice gres release {span(runs)} >/dev/null", seconds=600)
    expect.equal(count_waiting(node), (0, 0), "what is left")


@long
def test_an_array_is_whole_or_refused_when_gresd_dies(node):
    call = "as-user alice gres submit -G tesla:1 --array=1-200 true"
    printed = f"{SCRATCH}/printed"

    def expect_whole():
        node.wait_until(f"grep -q ^exit {printed}", 120)
        *ids, status = [line for line in lines(node, printed) if not line.startswith("killed")]
        expect.equal(len(ids), {"exit 0": 200, "exit 125": 0}[status], f"ids with {status}")
        expect.eventually(lambda: count_waiting(node) == (len(ids),) * 2, "all have tickets", 90)
        expect.equal(list(queue(node)), ids, "the queue")
        if ids:
            done(node, "alice", f"release {span(ids)}")
        node.root(f"rm {printed}; systemctl reset-failed gresd")

    def submit_until(killed):
        node.root(f"{{ {call}; echo exit $?; }} >{printed} 2>/dev/null </dev/null &")
        node.wait_until(f"{killed} || grep -q ^exit {printed}", 90)

    reserve(node, "bob", "-G tesla:1")
    # Inside the commit, and then among the tickets that follow it.
    for write, step in ("pwrite64", 2), ("pwrite64", 25), ("linkat", 100):
        assert kill_gresd_at(node, write, step, submit_until), f"no {write} number {step}"
        expect_whole()
    for step in 1, 2:
        expect.contains(node.root(f"kill_at_step --disk {step} sh -c '{call}; echo exit $?' | "
                                  f"tee {printed} | grep killed"), "killed")
        expect_whole()


@long
def test_a_locked_store_changes_nothing(node):
    failed = sweep(node, "alice", "-G tesla:1 --array=1-2", "exit 1")
    await_runs(node, "alice", failed, 1)
    reserve(node, "bob", "-G tesla:1")
    waiting = sweep(node, "alice", "-G tesla:1 --array=1-3", "true")
    await_stored(node)
    before = queue(node)

    node.defer("systemctl stop locker; true")
    node.root(f"systemd-run -qu locker sqlite3 -cmd '.timeout 20000' {DATABASE} 'BEGIN EXCLUSIVE' "
              f"'.shell touch {SCRATCH}/locked; sleep 999'; await 30 '[ -e {SCRATCH}/locked ]'")
    for call in ("submit -G tesla:1 --array=1-50 true", f"retry {span(failed)}",
                 f"hold {span(waiting)}", f"top {waiting[2]}"):
        result = gres(node, "alice", call)
        assert result.status and not result.out, f"{call}: {result}"
        expect.contains(result.err, "locked")
    node.root("systemctl stop locker")
    expect.equal((list(queue(node)), count_waiting(node)), (list(before), (3, 3)), "the queue")
    expect.equal(shown(node, "alice", waiting, "state"), ["waiting"] * 3)
    expect.equal(len(done(node, "alice", f"retry --failed {span(failed)}").split()), 2, "retries")


@long
def test_a_retry_is_as_its_run_was(node):
    script = "probe; pwd; echo \"$SECRET|$1|$OTHER|$GRES_ARRAY_INDEX\"; umask; nice; ulimit -Sn"
    node.root(f"install -d -o alice '{SCRATCH}/a b'")
    runs = node.login("alice", f"cd '{SCRATCH}/a b' && umask 027 && ulimit -Sn 777 && SECRET=x=y "
                      "nice -n 7 gres submit -G tesla:1 -t 1h --note=first --array=7-9%1 -o %j.log "
                      f"sh -c '{script}; exit $((GRES_ARRAY_INDEX % 2))' sh 'it'\\''s'").split()
    refused(node, "alice", f"retry {runs[2]}", 1, runs[2])
    await_runs(node, "alice", runs, 1)
    refused(node, "bob", f"retry {runs[0]}", 1, runs[0])
    refused(node, "bob", f"retry {span(runs)}", 1)

    again = node.root(f"umask 077; as-user alice env OTHER=new SECRET=new gres retry --failed "
                      f"{span(runs)}").split()
    await_runs(node, "alice", again, 1)
    expect.equal(shown(node, "alice", runs, "retried_as"), [again[0], None, again[1]])
    for old, new, index in zip(runs[::2], again, (7, 9)):
        view_of(node, "alice", new).expect(TESLA)
        expect.equal(lines(node, f"'{SCRATCH}/a b/{new}.log'")[1:6],
                     [f"{SCRATCH}/a b", f"x=y|it's||{index}", "0027", "7", "777"], "the retry")
        before, after = show(node, "alice", f"{old} {new}")
        for key in "command", "directory", "request", "note", "index":
            expect.equal(after[key], before[key], key)
        expect.equal((after["array"], after["retry_of"]), (span(again), old))
    expect.equal(gres(node, "alice", f"retry --failed {span(runs)}").out, "", "a second retry")

    refused(node, "root", f"retry {runs[1]}", 1, runs[1])
    third, = json.loads(done(node, "alice", f"retry --json {runs[1]}"))
    expect.equal((third["retry_of"], third["index"]), (runs[1], 8), "the retry of a success")


@long
def test_an_environment_is_kept_for_30_days(node):
    young, old = (node.root(f"as-user alice env TOKEN={token} gres submit -G1 printenv TOKEN")
                  .strip() for token in ("swordfish-29", "swordfish-31"))
    await_runs(node, "alice", [young, old])
    await_stored(node)
    node.root(f"grep -rq swordfish-31 {STORE} && systemctl stop gresd")
    for each, days in (young, 29), (old, 31):
        sql(node, f"UPDATE runs SET until = until - {days} * 86400 WHERE id = {each[1:]}")
    node.root("systemctl start gresd")
    node.wait_until(f"! grep -rq swordfish-31 {STORE} /run/gres", 120)

    refused(node, "alice", f"retry {young} {old}", 1, old, "30 days")
    expect.equal((leases(node), count_waiting(node)), ({}, (0, 0)), "what a refused retry left")
    expect.equal(shown(node, "alice", [young, old], "can_retry"), [True, False])
    expect.equal(show(node, "alice", old)["command"], "printenv TOKEN")
    again = done(node, "alice", f"retry {young}").strip()
    await_runs(node, "alice", [again])
    expect.contains(done(node, "alice", f"logs {again}"), "swordfish-29")


@long
def test_many_callers_at_once(node):
    users = ["alice", "bob", "carol"] * 2
    held = reserve(node, "dave", "--gres=tape:4")
    node.root(f"install -m 666 /dev/null {STARTS}")
    arrays = together(lambda user: sweep(node, user, "--gres=tape:1 --array=1-3%2",
                                         f"{SIGN}; [ $GRES_ARRAY_INDEX != 2 ]"), users)
    for runs in arrays:
        expect.equal([int(each[1:]) - int(runs[0][1:]) for each in runs], [0, 1, 2], "the ids")
    everything = sorted(sum(arrays, []), key=lambda each: int(each[1:]))
    expect.equal(len(set(everything)), 18, "different ids")

    def reorder(caller):
        user, runs = caller
        node.root(" && ".join(f"as-user {user} gres {call}" for call in (
            f"hold {span(runs)}", f"top {runs[2]} {runs[1]}", f"unhold {span(runs)}")))

    together(reorder, zip(users, arrays))
    node.root(f"gres release {held}")
    together(lambda user: await_runs(node, user, [span(everything)], 1), users)
    expect.equal(sorted(lines(node, STARTS)), sorted(everything), "what ran")

    # Each user asks twice at once, and each failure is retried once.
    again = together(lambda user: gres(node, user, f"retry --failed {span(everything)}"), users)
    retries = "".join(result.out for result in again).split()
    expect.equal(sorted(shown(node, "root", retries, "retry_of")),
                 sorted(runs[1] for runs in arrays), "what was retried")
    await_runs(node, "root", retries, 1)
    expect.equal(sorted(lines(node, STARTS)), sorted(everything + retries), "what ran")
