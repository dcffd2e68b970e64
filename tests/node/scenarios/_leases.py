"""What the scenarios without a scheduler share. Most need no login, which saves seconds each."""

import itertools
import shlex

from harness import expect
from harness.layout import SCRATCH
from harness.view import View

NUMBERS = itertools.count()


def gres(node, user, arguments):
    """Runs gres as a user, outside any login. Returns a Result."""
    return node.try_root(f"as-user {user} gres {arguments}")


def run(node, user, request):
    """The View of a command under `gres run`."""
    return View.of(node.root(f"as-user {user} gres run {request} -- probe"))


def reserve(node, user, request):
    return node.root(f"as-user {user} gres reserve {request}").strip()


def submit(node, user, request, script):
    return node.root(f"as-user {user} gres submit {request} -- sh -c {shlex.quote(script)}").strip()


def refused(node, user, arguments, status, *words):
    result = gres(node, user, arguments)
    expect.equal(result.status, status, f"the exit status of gres {arguments}")
    expect.contains(result.err, *words)
    expect.equal(View.all_in(result.out), [], "what ran")


def leases(node):
    return {grant["id"]: grant for grant in node.status()["grants"]}


def await_no_lease(node, lease="*"):
    node.wait_until(f"! compgen -G '/run/gres/users/*/grant.{lease}'")


class Command:
    """A `gres run` in the background, which probes and then sleeps."""

    def __init__(self, node, user, request, then="exec sleep infinity"):
        self.node, self.log = node, f"{SCRATCH}/command.{next(NUMBERS)}"
        script = shlex.quote(f"probe; {then}")
        # With job control, the shell does not make its child ignore SIGINT.
        self.pid = int(node.root(f"set -m; as-user {user} gres run {request} -- sh -c {script} "
                                 f">{self.log} 2>&1 </dev/null & echo $!"))

    def output(self):
        return self.node.root(f"cat {self.log}")

    def says(self, pattern):
        self.node.wait_until(f"grep -qE {shlex.quote(pattern)} {self.log}")
        return self

    def started(self):
        return View.of(self.says('"probe":').output())

    def waits(self, pattern="in the queue"):
        expect.equal(View.all_in(self.says(pattern).output()), [], "what ran out of turn")
        return self

    def kill(self, signal="KILL"):
        self.node.root(f"kill -{signal} {self.pid}")
