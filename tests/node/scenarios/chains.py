"""gres submit --after, --after-any and -j."""

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA

from ._common import QUICK_KILL
from ._leases import await_no_lease, leases, refused, reserve, run, submit
from ._runs import (SIGN, STARTS, STAY, await_lines, await_runs, done, kill_gresd, let_end, lines,
                    queue, show, shown, span, sweep, view_of)

MODE = "none"
BOTH = GPUS[0] | GPUS[1]


@long
def test_a_failure_passes_down_a_chain_and_a_retry_mends_it(node):
    good = submit(node, "alice", "-G1", SIGN)
    bad = submit(node, "alice", "-G1", f"{SIGN}; [ -e {SCRATCH}/mended ] || ! {STAY}")
    middle = sweep(node, "alice", f"-G1 --array=0-1 --after={good},{bad}", SIGN)
    last = submit(node, "alice", f"-G1 --after={span(middle)}", SIGN)
    anyway = submit(node, "alice", f"-G1 --after-any={last}", SIGN)
    await_runs(node, "alice", [good])
    expect.contains(queue(node)[last], f"{span(middle)} to succeed")
    refused(node, "bob", f"submit -G1 --after={good} true", 125, good)
    refused(node, "alice", "submit -G1 --after=L99999999 true", 125, "L99999999")

    kill_gresd(node)
    let_end(node, bad)
    await_runs(node, "alice", [anyway])
    expect.equal(sorted(lines(node, STARTS)), sorted([good, bad, anyway]), "what ran")
    for each, cause in zip(show(node, "alice", f"{middle[0]}-{last}"), ([bad], [bad], middle)):
        expect.equal((each["state"], each["start"]), ("cancelled", None), each["id"])
        assert any(name in each["reason"] for name in cause), each["reason"]
    refused(node, "alice", f"submit -G1 --after={bad} true", 125, bad)
    refused(node, "alice", f"retry {last}", 1, middle[0])

    node.root(f"touch {SCRATCH}/mended; rm {STARTS}")
    again = done(node, "alice", f"retry --failed {good}-{anyway}").split()
    expect.equal(shown(node, "alice", again, "retry_of"), [bad, *middle, last], "the retries")
    await_runs(node, "alice", again)
    started = lines(node, STARTS)
    expect.equal([started[0], *sorted(started[1:3], key=again.index), *started[3:]], again)


@long
def test_only_an_exit_of_its_own_accord_is_a_success(node):
    saves = f"trap 'exit 0' TERM; {SIGN}; sleep 999 & wait"
    timed, released = (submit(node, "alice", f"-G1 {limit}", saves) for limit in ("-t 25s", ""))
    unstarted = submit(node, "alice", f"-G1 --after={released}", SIGN)
    later = [submit(node, "alice", f"-G1 --after={each}", SIGN)
             for each in (timed, released, unstarted)]
    await_lines(node, STARTS, 2)
    done(node, "alice", f"release {unstarted}")
    done(node, "alice", f"release {released}")
    await_runs(node, "alice", later, 125)
    expect.equal(shown(node, "alice", [timed, released], "status"), [0, 0], "the statuses")
    expect.equal(shown(node, "alice", [timed, released, *later], "state"),
                 ["failed"] + ["cancelled"] * 4)
    expect.equal(set(lines(node, STARTS)), {timed, released}, "what ran")


@long
def test_a_long_chain_is_cancelled_to_its_end(node):
    reserve(node, "bob", "-G tesla:1")
    chain = node.root("as-user alice sh -ec 'id=$(gres submit -G tesla:1 true); echo $id; "
                      "for _ in $(seq 40); do id=$(gres submit -G1 --after=$id true); echo $id; "
                      "done'", seconds=300).split()
    done(node, "alice", f"release {chain[0]}")
    await_runs(node, "alice", chain[-1:], 125)
    for cause, reason in zip(chain, shown(node, "alice", chain[1:], "reason")):
        expect.contains(reason, cause)
    expect.equal(queue(node), {}, "the queue")


@long
def test_runs_take_turns_in_a_reservation(node):
    node.policy("MaxGRES=gpu:2")  # the runs take nothing more
    mine = reserve(node, "alice", "-G a100:2")
    bobs = submit(node, "bob", "-G a100:1", "probe")
    refused(node, "bob", f"submit -j {mine} true", 125, mine)
    refused(node, "alice", f"submit -j {mine} -G3 true", 125, mine)
    refused(node, "alice", f"submit -j {mine} -G tesla:1 true", 125, mine)

    script = f"probe; {SIGN}; {STAY}"
    whole = submit(node, "alice", f"-j {mine}", script)
    parts = sweep(node, "alice", f"-j {mine} -G1 --array=0-2", script)
    view_of(node, "alice", whole).expect(BOTH)
    refused(node, "alice", f"submit -j {whole} true", 125, "reservation")
    expect.equal(set(queue(node)), {bobs, *parts}, "what waits for the whole")

    let_end(node, whole)
    one, other = (view_of(node, "alice", each) for each in parts[:2])
    assert one.gres in GPUS[:2], one
    one.expect(one.gres)
    other.expect(BOTH - one.gres)
    expect.equal(one.env["CUDA_VISIBLE_DEVICES"], "0", "its variable")
    node.probe("alice").expect(BOTH)
    for part, view in zip(parts, (one, other)):
        run(node, "alice", f"-j {part}").expect(view.gres)
        run(node, "alice", f"-j {part},{mine} -G1").expect(view.gres)
    kill_gresd(node)
    expect.equal(set(queue(node)), {bobs, parts[2]}, "what waits for the two")

    let_end(node, parts[1])
    view_of(node, "alice", parts[2]).expect(other.gres)
    let_end(node, *parts)
    await_runs(node, "alice", parts)
    expect.equal((list(leases(node)), list(queue(node))), ([mine], [bobs]), "what is left")
    node.probe("alice").expect(BOTH)


@long
def test_a_runs_end_leaves_the_reservations_other_work(node):
    node.policy(QUICK_KILL)
    mine = reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    holder = shell.hold("/dev/nvidia2")
    inside = submit(node, "alice", f"-j {mine}", f"exec 3</dev/nvidia2; echo $$ >{STARTS}; {STAY}")
    process = int(await_lines(node, STARTS, 1)[0])
    done(node, "alice", f"release {inside}")
    expect.equal(node.alive(holder, process), {holder}, "what is alive")
    shell.probe().expect(TESLA)


@long
def test_a_reservations_end_ends_its_runs(node):
    node.policy(QUICK_KILL)
    for limit in "", "-t 25s":
        mine = reserve(node, "alice", f"-G tesla:1 {limit}")
        runs = sweep(node, "alice", f"-j {mine} --array=0-2",
                     f"trap '' TERM; exec 3</dev/nvidia2; echo $$ >{STARTS}; exec sleep 999")
        done(node, "alice", f"hold {runs[2]}")
        process = await_lines(node, STARTS, 1)[0]
        # bob's run looks for hers as it starts.
        bobs = submit(node, "bob", "-G tesla:1", f"probe; ! grep -q sleep /proc/{process}/cmdline")
        if not limit:
            done(node, "alice", f"release {mine}")
        await_runs(node, "bob", [bobs])
        view_of(node, "bob", bobs).expect(TESLA)
        await_runs(node, "alice", runs[1:], 125)
        await_no_lease(node)
        for reason in shown(node, "alice", runs, "reason"):
            expect.contains(reason, mine)
        expect.equal(shown(node, "alice", runs[1:], "state"), ["cancelled"] * 2)
        expect.contains(done(node, "alice", "history --failed"), *runs)
        refused(node, "alice", f"retry {runs[1]}", 1, mine)
        node.root(f"rm {STARTS}")
