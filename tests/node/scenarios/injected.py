"""The module with one allocation or system call failing (faults.c): confined, or refused."""

import re

from harness import expect, long, slurm
from harness.layout import SCRATCH
from harness.view import View

from ._common import FULL

MODE = "slurm"
MODULE = "/opt/node/pam_gres_faulty.so"
# The first reads everything in the session phase, and starts a scope. The second takes over what
# its account phase read, and limits logind's scope.
STACKS = [f"account required pam_permit.so\nsession required {MODULE}\n",
          f"account required {MODULE}\nsession required pam_systemd.so\nsession required {MODULE}\n"]
# In the short form, one in so many of the calls that come in hundreds.
STRIDES = {} if FULL else {"calloc": 8}


def logins(node, numbers):
    """(number, exit status, output) of a login for each. None starts in a session of logind's."""
    one = (f"GRES_FAIL=$0 pam_login both {SCRATCH} sshd alice /usr/local/bin/probe "
           f">{SCRATCH}/out.$0 2>&1; echo \"status $0 $?\" >>{SCRATCH}/out.$0")
    output = node.root(f"rm -f {SCRATCH}/out.*; systemd-run --quiet --collect --pipe "
                       f"xargs -P2 -n1 sh -c '{one.replace('$', '$$')}'; cat {SCRATCH}/out.*",
                       stdin=" ".join(map(str, numbers)), seconds=3000)
    found = re.findall(r"(.*?)^status (\d+) (\d+)\n", output, re.S | re.M)
    expect.equal(len(found), len(numbers), "logins")
    return [(int(number), int(status), text) for text, number, status in found]


def fail_each_call(node, job):
    # Now and then a login asks gresd for the time limit. The one right after that does not.
    listings = [logins(node, [0])[0] for _ in range(2)]
    _, status, listing = min(listings, key=lambda login: len(login[2]))
    expect.equal(status, 0, "the status with no fault")
    View.of(listing).expect_like(job)
    calls = re.findall(r"^call (\d+) (\w+)$", listing, re.M)
    chosen = [int(number) for place, (number, name) in enumerate(calls) if place % STRIDES.get(name, 1) == 0]

    injected = refused = 0
    for number, status, text in logins(node, chosen):
        node.note(f"fault {number}: [{status}] {text}")
        assert status in (0, 1), f"fault {number} crashed the login: {text}"
        if status == 0:
            view = View.of(text).expect_like(job)
            expect.equal(view.memory, job.view.memory, "the memory limit")
        injected += f"failed {number} " in text
        refused += status
    print(f"    {injected} of {len(calls)} calls failed in turn; {refused} logins were refused")
    assert refused and injected > 0.9 * len(chosen), "the faults do not reach the module"


@long
def test_every_error_path(node):
    # With two jobs, the fence alone is too wide. The open login keeps the user's manager up.
    _, job = slurm.submit_all(node, ("alice", "--gres=gpu:a100:1"), ("alice", "--gres=gpu:tesla:1"))
    node.session("alice").probe().expect_like(job)
    for stack in STACKS:
        node.write(f"{SCRATCH}/sshd", stack)
        fail_each_call(node, job)
