"""What the scenarios of sweeps, chains and notices share."""

import json
import shlex

from harness import expect
from harness.layout import SCRATCH
from harness.view import View

from ._leases import gres, submit

# Parts of a run's script: it signs in, and it stays until let_end() names it.
STARTS = f"{SCRATCH}/starts"
OWN_ID = "${GRES_GRANT%,*}"  # without its reservation's
SIGN = f"echo {OWN_ID} >>{STARTS}"
STAY = f"await 900 \"[ -e {SCRATCH}/end.{OWN_ID} ]\""


def sweep(node, user, options, script):
    """The ids of an array."""
    return submit(node, user, options, script).split()


def span(ids):
    return f"{ids[0]}-{ids[-1]}"


def done(node, user, arguments):
    """The output of a gres that must succeed."""
    return node.root(f"as-user {user} gres {arguments}")


def show(node, user, run):
    return json.loads(done(node, user, f"show --json {run}"))


def shown(node, user, ids, key):
    """One key of each of two or more runs."""
    return [run[key] for run in show(node, user, " ".join(ids))]


def await_runs(node, user, ids, status=0):
    result = node.try_root(f"as-user {user} gres wait {' '.join(ids)}", seconds=300)
    expect.equal(result.status, status, f"the status of gres wait ({result.err})")


def view_of(node, user, run):
    """What a run's probe saw, once it has."""
    node.wait_until(f"as-user {user} gres logs {run} | grep -q '\"probe\":'", 90)
    return View.of(gres(node, user, f"logs {run}").out)


def lines(node, path):
    return node.try_root(f"cat {path}").out.splitlines()


def await_lines(node, path, count, seconds=90):
    node.wait_until(f"[ $(wc -l <{path}) -ge {count} ]", seconds)
    return lines(node, path)


def let_end(node, *ids):
    node.root("touch " + " ".join(f"{SCRATCH}/end.{run}" for run in ids))


def queue(node):
    """What each request waits for, by id and in the queue's order."""
    return {entry["id"]: entry["waits_for"] for entry in node.status()["queue"]}


def notify(command):
    return f"--notify={shlex.quote(command)}"


def kill_gresd(node):
    node.root("systemctl kill -s KILL gresd; systemctl reset-failed gresd; systemctl restart gresd")
