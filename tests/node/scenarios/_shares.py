"""What the scenarios of shares of a GPU's memory have in common. Sizes are MiB."""

import json

from harness import expect
from harness.layout import SCRATCH

from ._driver import STATE, load_driver
from ._leases import NUMBERS, Command, leases

CONTEXT = 300  # what the stand-in's context takes
OVERHEAD = 768  # what a share books for it
TESLA_ROOM = 16384 - 512
CAPPING = {"limits": 1, "persistent": 1}
NOTICE = 10  # seconds from the watch's warning


def load_cards(node, *policy, **facts):
    """The a100s have 80G, and the tesla 16G."""
    node.policy("KillGrace=1s", *policy)
    load_driver(node, size_2=16384, starts="", **facts)


def most_in(share):
    """What one process can allocate beside its context without going over the share's limit."""
    return share + OVERHEAD - CONTEXT


def trying(share):
    """A script that prints the verdicts on filling a share's limit, and on one more MiB."""
    return "; ".join(f"gpu_work -x -m {most_in(share) + more} 0 2>/dev/null; echo status $?"
                     for more in (0, 1))


def expect_cap(output, capped=True):
    verdicts = [line for line in output.splitlines() if line.startswith("status")]
    expect.equal(verdicts, ["status 0", f"status {3 if capped else 0}"], "at and over the limit")


class Program:
    """The arguments of a gpu_work that takes `first` at its start and `more` at each grow()."""

    def __init__(self, node, first=1, more=1):
        self.node, self.pid, self.asked = node, None, 0
        self.outcomes = f"{SCRATCH}/outcomes.{next(NUMBERS)}"
        self.arguments = f"-m {first} -M {more} -o {self.outcomes} 0"

    def start(self, shell):
        self.pid = int(shell.run(f"env -u CUDA_VISIBLE_DEVICES gpu_work {self.arguments}"))
        return self

    def grow(self):
        """Returns whether the driver allowed it."""
        self.asked += 1
        return self.node.root(f"kill -USR2 {self.pid} && await 40 '[ $(wc -l <{self.outcomes}) = "
                              f"{self.asked} ]' && tail -n1 {self.outcomes}") == "allocated\n"

    def lives(self):
        return bool(self.node.alive(self.pid))


class Training(Program):
    """The same as the command of a `gres run`, after `before`."""

    def __init__(self, node, user, request, first=1, more=1, before=":"):
        super().__init__(node, first, more)
        self.command = Command(node, user, request, f"{before}; exec gpu_work -f {self.arguments}")
        self.pid = self.command.pid
        self.view = self.command.says(f"^{self.pid}$").started()
        self.lease = self.view.env["GRES_GRANT"]


def await_warning(node, lease):
    """Returns its text in the journal."""
    def warnings():
        return [entry["MESSAGE"] for entry in node.journal("-u gresd")
                if f"lease {lease} uses" in entry["MESSAGE"]]
    return expect.eventually(warnings, f"a warning about {lease}")[0]


def outlast_the_notice(node):
    """Returns once the watch has had its chance to end a lease that it has warned."""
    node.root(f"sleep {NOTICE}; asked=$(wc -c <{STATE}/starts); "
              f'await 40 "[ \\$(wc -c <{STATE}/starts) -ge $((asked + 2)) ]"')


def expect_leases(node, *ids):
    expect.equal({name: grant["state"] for name, grant in leases(node).items()},
                 dict.fromkeys(ids, "active"), "the leases")


def reason_of(node, lease):
    listed = json.loads(node.root("gres history --json"))["grants"]
    return next(grant["reason"] for grant in listed[::-1] if grant["id"] == lease)
