"""What several Slurm scenarios need."""

import os

from harness import expect, slurm
from harness.layout import TESLA

FULL = os.environ.get("STRESS") == "full"  # the long form of what repeats
MIB = 1 << 20
# Short enough to wait for, long enough to tell SIGTERM from SIGKILL.
QUICK_KILL = "KillGrace=1s"


def remove_pam_systemd(node):
    """Returns its line."""
    path = "/etc/pam.d/common-session"
    node.preserve(path)
    return node.root(f"grep pam_systemd {path}; sed -i '/^session.*pam_systemd/d' {path}")


def reconcile(node):
    """gresd compares its records with Slurm when it starts; the call returns once it is up."""
    node.root("systemctl reset-failed gresd; systemctl restart gresd")


def grant_ids(node):
    return {grant["id"] for grant in node.status()["grants"]}


class Work:
    """A job with an open login and a process on its GPU: what a fault must not touch."""

    def __init__(self, node, user="alice", gres="gpu:tesla:1", files=TESLA, job=None):
        self.node, self.user = node, user
        self.job = job or slurm.submit(node, user, f"--gres={gres}")
        self.job.view.expect(files)
        self.shell = node.session(user)
        self.shell.probe().expect_like(self.job)
        self.holder = self.shell.hold(max(files))

    def expect_intact(self):
        self.shell.probe().expect_like(self.job)
        expect.equal(self.node.alive(self.holder), {self.holder}, "the holder")

    def expect_login(self):
        return self.node.probe(self.user).expect_like(self.job)

    def expect_gone(self):
        expect.equal(self.node.alive(self.holder), set(), "holders that are left")
        assert self.shell.wait(20) != 0, "the login was not cut off"
