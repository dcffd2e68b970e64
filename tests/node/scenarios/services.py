"""The other ways to run something as a user: cron, at, su and sudo. And who is exempt."""

from harness import slurm
from harness.layout import SCRATCH
from harness.view import View

from ._common import Work

MODE = "slurm"


def test_cron_and_at(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    # @reboot spares the wait for a full minute: cron runs it when its marker is missing.
    line = "@reboot {0} /usr/local/bin/probe >{1}/cron.{0}\n"
    node.write("/etc/cron.d/probes", line.format("alice", SCRATCH) + line.format("bob", SCRATCH))
    node.root(f"rm /run/crond.reboot; systemctl restart cron; for user in alice bob; do "
              f"echo probe \\>{SCRATCH}/at.$user | as-user $user at now; done")
    for service in ("cron", "at"):
        node.wait_until(f"[ -s {SCRATCH}/{service}.alice -a -s {SCRATCH}/{service}.bob ]", 90)
        alices, bobs = View.all_in(node.root(f"cat {SCRATCH}/{service}.{{alice,bob}}"))
        alices.expect_like(job)
        bobs.expect(set())


def test_su_and_sudo(node):
    node.write("/etc/sudoers.d/test", "alice,admin ALL=(ALL) NOPASSWD: ALL\n", "440")
    node.write("/etc/pam.d/su", "auth sufficient pam_permit.so\n" + node.root("cat /etc/pam.d/su"))
    job, _ = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"), ("bob", "--gres=gpu:a100:1"))
    views = View.all_in(node.login("alice", "sudo probe; sudo -i probe; su - bob -c probe"))
    assert [view.uid for view in views] == [0, 0, 1002], views
    for view in views:
        view.expect_like(job)

    node.probe("admin", "sudo").expect_unconfined()
    node.probe("root", "su - alice -c true &&").expect_unconfined()
    node.probe("alice").expect_like(job)


def test_becoming_exempt_and_back(node):
    work = Work(node)
    fence = "systemd-run --user --quiet --scope"
    node.policy("Match User=alice Exempt=yes")
    exempt = node.session("alice")
    exempt.probe().expect_unconfined()
    exempt.probe(fence).expect_unconfined()

    node.policy()
    work.expect_login()
    exempt.probe().expect_like(work.job)
    exempt.probe(fence).expect_like(work.job)
