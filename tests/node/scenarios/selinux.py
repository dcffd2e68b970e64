"""Debian's SELinux policy, enforcing, with our module and without it."""

import re

from harness import expect, in_mode, only_on, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from . import _cockpit
from ._common import Work
from ._crowd import with_accounting
from ._leases import await_no_lease, reserve

MODE = "none"

SLOW = 900  # seconds; for rebuilding the policy
# Also without pam_gres, sshd writes /var/log/wtmp.db for each terminal, and reads Cockpit's motd.
DEBIANS_OWN = {("sshd_t", "var_log_t", "file"), ("sshd_t", "var_log_t", "dir"),
               ("sshd_t", "cockpit_runtime_t", "dir")}


def enforce(node):
    node.defer("setenforce 0")
    # Without auditd, denials go to the kernel's log, which drops those that come quickly.
    node.root("sysctl kernel.printk_ratelimit=0; restorecon -R /etc /home /var/spool; setenforce 1")


def denials(node, unless="$^"):
    """Each as (source type, target type, class), unless its message matches."""
    pattern = (f"denied (?!.*{unless})"
               r".* scontext=\w+:\w+:(\w+)\S* tcontext=\w+:\w+:(\w+)\S* tclass=(\w+)")
    found = (re.search(pattern, str(entry.get("MESSAGE"))) for entry in node.journal())
    return {match.groups() for match in found if match} - DEBIANS_OWN


@only_on("enterprise")
def test_login_and_lease(node):
    node.policy("KillGrace=1s", "Match User=carol NoGrant=deny",
                "Match User=dave NoGrant=lease:gpu:a100:1")
    enforce(node)
    lease = reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice", terminal=True)
    shell.probe().expect(TESLA)
    holder = shell.hold("/dev/nvidia2")
    node.probe("bob").expect(set())
    node.probe("bob", "gres run -I -G a100:1 --").expect(GPUS[0])
    node.probe("dave").expect(GPUS[0])
    expect.contains(node.refused("carol"), "pam_gres")
    node.probe("admin").expect_unconfined()
    node.root(f"gres check; gres release {lease}")
    await_no_lease(node)
    expect.equal(node.alive(holder), set(), "holders that are left")
    expect.equal(denials(node), set(), "the denials")


@only_on("enterprise")
@in_mode("slurm")
def test_a_job_and_its_end(node):
    with_accounting(node)
    enforce(node)
    work = Work(node)
    node.defer("crontab -u alice -r")
    node.login("alice", "crontab -", stdin=f"@reboot /usr/local/bin/probe >{SCRATCH}/cron\n")
    node.root("rm /run/crond.reboot; systemctl restart cron")
    View.of(node.root(f"await 90 '[ -s {SCRATCH}/cron ]'; cat {SCRATCH}/cron")).expect(TESLA)
    expect.contains(node.refused("bob"), "no running job")
    work.job.cancel()
    work.expect_gone()

    node.policy("Scope=job")
    job = slurm.submit(node, "bob", "--gres=gpu:tesla:1")
    view = node.probe("bob").expect_like(job)
    expect.contains(view.cgroup, "step_extern")
    job.cancel()
    expect.equal(denials(node), set(), "the denials")


@only_on("enterprise")
def test_a_login_to_cockpit(node):
    node.policy("KillGrace=1s")
    _cockpit.install(node)
    reserve(node, "alice", "-G tesla:1")
    enforce(node)
    with _cockpit.page_of(node, "alice") as page:
        page.shows("alice (you)")
        page.probe().expect(TESLA)
    expect.equal(denials(node), set(), "the denials")

    # Debian runs that login as init_t, and Red Hat in a domain that Debian's policy does not fully
    # serve. So the node is permissive for this part, and only the module's own needs are judged.
    node.defer("systemctl daemon-reload")
    node.write("/etc/systemd/system/cockpit-session@.service.d/domain.conf",
               "[Service]\nSELinuxContext=system_u:system_r:cockpit_session_t:s0\n")
    node.root("setenforce 0; systemctl daemon-reload")
    node.policy("KillGrace=2s")  # so the module has to call gresd
    with _cockpit.page_of(node, "alice") as page:
        page.probe().expect(TESLA)
        expect.contains(node.root("ps -o label= -C cockpit-session"), "cockpit_session_t")
    ours = ("pam_gres_runtime_t", "cgroup_t", "initrc_t", "tmpfs_t", "cockpit_tmpfs_t")
    found = denials(node, unless='comm="cockpit-bridge"')
    expect.equal({denial for denial in found if denial[1] in ours}, set(), "the denials")


@only_on("enterprise")
def test_without_the_module(node):
    node.defer("/usr/libexec/pam-gres/package-step installed; gres setup --exempt hpcadmin")
    node.root("semodule -X 200 -r pam_gres && restorecon -R /run/gres", seconds=SLOW)
    expect.contains(node.root("gres check"), "lacks the pam_gres module")
    enforce(node)
    node.refused("alice")
    assert any(source == "sshd_t" for source, _, _ in denials(node)), "no denial was logged"
    node.probe("admin").expect_unconfined()
    check = node.try_root("gres check --quiet")
    assert check.status == 1 and "semodule" in check.out, check

    node.root("gres setup --undo")
    setup = node.try_root("gres setup --exempt hpcadmin")
    assert setup.status == 1 and "semodule" in setup.text, setup
    node.probe("alice").expect_unconfined()
