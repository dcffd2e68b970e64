"""gres hold, unhold and top, ranges of ids, and a user's interactive request."""

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA

from ._common import QUICK_KILL
from ._leases import Command, gres, leases, refused, reserve, run, submit
from ._runs import (SIGN, STARTS, STAY, await_lines, await_runs, done, kill_gresd, let_end, lines,
                    queue, show, shown, span, sweep)

MODE = "none"


@long
def test_a_range_passes_over_another_users_ids(node):
    node.root(f"install -m666 /dev/null {STARTS}")
    node.policy(QUICK_KILL)
    blocker = reserve(node, "carol", "-G tesla:1")
    a, b, bobs, c, d = runs = [submit(node, user, "-G tesla:1 -t 1h", SIGN)
                               for user in ("alice", "alice", "bob", "alice", "alice")]
    for call in "hold", "top", "release", "release --waiting":
        refused(node, "alice", f"{call} {bobs}", 1, bobs)
        refused(node, "dave", f"{call} {span(runs)}", 1)
    expect.equal(list(queue(node)), runs, "the queue after the refusals")

    expect.contains(done(node, "alice", f"hold {b}-{c[1:]}"), "held", b, c)
    expect.equal(shown(node, "root", runs, "state"),
                 ["waiting", "held", "waiting", "held", "waiting"])
    expect.equal([each["id"] for each in show(node, "alice", span(runs))], [a, b, c, d])
    expect.contains(queue(node)[b], f"gres unhold {b}")
    done(node, "alice", f"extend {span(runs)} 1h")
    expect.equal(shown(node, "root", runs, "time_limit"), [7200, 7200, 3600, 7200, 7200])

    node.root(f"gres hold {a}")
    refused(node, "alice", f"unhold {a}", 1, "root")
    gres(node, "alice", f"hold {a}")  # must not turn root's hold into hers
    done(node, "alice", f"top {c},{b}")
    refused(node, "alice", f"unhold {span(runs)}", 1, f"run {a} is held by root")
    kill_gresd(node)
    node.root(f"gres release {blocker}")
    await_runs(node, "alice", [f"{b}-{d}"])
    await_runs(node, "bob", [span(runs)])
    expect.equal([each for each in lines(node, STARTS) if each != bobs], [c, b, d], "the order")
    expect.equal(show(node, "alice", a)["state"], "held", "the run that root holds")
    refused(node, "alice", f"hold {b}", 1, b)
    node.root(f"gres unhold {a}")
    await_runs(node, "alice", [a])


@long
def test_wait_for_all_and_release_what_waits(node):
    runs = sweep(node, "alice", "-G tesla:1 --array=0-3",
                 f"{SIGN}; [ $GRES_ARRAY_INDEX != 0 ] || exit 4; {STAY}")
    bobs = submit(node, "bob", "-G tesla:1", f"{SIGN}; {STAY}")
    mine = reserve(node, "alice", "-G a100:1")
    await_lines(node, STARTS, 2)
    node.root(f"{{ as-user alice gres wait --all; echo $? >{SCRATCH}/waited; }} &>/dev/null &")

    refused(node, "alice", f"release --waiting {runs[1]}", 1, runs[1])
    done(node, "alice", f"release --waiting {runs[1]}-{runs[2]}")
    expect.equal(list(queue(node)), [runs[3], bobs], "the queue")
    done(node, "alice", "release --waiting")
    expect.equal((list(queue(node)), set(leases(node))), ([bobs], {runs[1], mine}), "what is left")
    expect.equal(lines(node, f"{SCRATCH}/waited"), [], "the end of gres wait, while a run goes on")

    # The run that had failed before the call counts, and bob's is not waited for.
    let_end(node, runs[1])
    expect.equal(await_lines(node, f"{SCRATCH}/waited", 1), ["4"], "the status of gres wait")
    expect.equal(shown(node, "alice", runs, "state"),
                 ["failed", "succeeded", "cancelled", "cancelled"])
    expect.equal(gres(node, "alice", "wait --all").status, 0, "with nothing to wait for")


@long
def test_a_held_or_dependent_run_holds_no_gpu_back(node):
    node.policy(QUICK_KILL)
    first = submit(node, "alice", "--gres=tape:1", f"{SIGN}; {STAY}")
    half = reserve(node, "carol", "--index=0 -t 1h")
    large = submit(node, "alice", "-G a100:2", SIGN)
    refused(node, "bob", "run -I -G a100:1 probe", 125, large)

    done(node, "alice", f"hold {large}")
    later = [submit(node, "alice", f"-G a100:2 {option}={first}", SIGN)
             for option in ("--after", "--after-any")]
    run(node, "bob", "-I -G a100:1").expect(GPUS[1])
    node.root(f"gres release {half}")
    run(node, "bob", "-I -G a100:2").expect(GPUS[0] | GPUS[1])
    await_runs(node, "alice", [submit(node, "alice", "-G a100:2", "true")])
    expect.equal(queue(node), {large: f"gres unhold {large}", later[0]: f"{first} to succeed",
                               later[1]: f"{first} to end"}, "the queue")
    expect.contains(done(node, "bob", "status"), f"gres unhold {large}", f"{first} to succeed")
    expect.equal(lines(node, STARTS), [first], "what has started")

    let_end(node, first)
    await_runs(node, "alice", later)
    done(node, "alice", f"unhold {large}")
    await_runs(node, "alice", [large])
    expect.equal(lines(node, STARTS), [first, *later, large], "the order")


def order_with_an_interactive_request(node, policy):
    node.policy(policy)
    reserve(node, "alice", "-G a100:1")  # so that under fair, bob's turns are the first
    blocker = reserve(node, "carol", "-G tesla:1")
    names = {submit(node, name.split()[0], "-G tesla:1", SIGN): name
             for name in ("bob 1", "alice 1", "alice 2", "bob 2")}
    node.root(f"install -m 666 /dev/null {STARTS}")
    command = Command(node, "alice", "-G tesla:1", SIGN).waits()
    node.root(f"gres release {blocker}")
    command.started().expect(TESLA)
    return [names.get(each, "alice's try") for each in await_lines(node, STARTS, 5)]


@long
def test_an_interactive_request_by_arrival(node):
    expect.equal(order_with_an_interactive_request(node, "Queue=arrival"),
                 ["bob 1", "alice's try", "alice 1", "bob 2", "alice 2"])


@long
def test_an_interactive_request_by_fair_turns(node):
    expect.equal(order_with_an_interactive_request(node, "Queue=fair"),
                 ["bob 1", "bob 2", "alice's try", "alice 1", "alice 2"])


@long
def test_submitting_to_the_top_starves_nobody(node):
    for policy in "Queue=arrival", "Queue=fair":
        node.policy(policy)
        node.root(f"install -m 666 /dev/null {STARTS}")
        reservation = reserve(node, "alice", "-G a100:1")
        submit(node, "alice", "-G tesla:1", f"{SIGN}; {STAY}")
        await_lines(node, STARTS, 1)
        oldest = submit(node, "alice", "-G tesla:1", SIGN)
        bobs = submit(node, "bob", "-G tesla:1", f"{SIGN}; {STAY}")

        # She has one turn before his, and tries to use it again and again.
        for count in 1, 2, 3:
            newest = submit(node, "alice", "-G tesla:1", f"{SIGN}; {STAY}")
            done(node, "alice", f"top {newest}")
            kill_gresd(node)
            let_end(node, lines(node, STARTS)[-1])
            assert await_lines(node, STARTS, count + 1)[-1] in (newest, bobs), lines(node, STARTS)
        expect.equal(lines(node, STARTS).index(bobs), 1 if "fair" in policy else 2, "bob's turn")
        assert oldest not in lines(node, STARTS), "a run went before those at the top"
        node.root(f"gres release {reservation}; as-user alice gres release --all")
