"""Coming from pam_slurm_adopt, and leaving again, while jobs run."""

import json

from harness import expect, long, slurm
from harness.install import NODE_DEB
from harness.node import together

from ._common import Work, grant_ids, remove_pam_systemd

MODE = "slurm"


@long
def test_audit_beside_pam_slurm_adopt(node):
    node.policy("Mode=audit")
    remove_pam_systemd(node)
    node.write("/etc/pam.d/sshd",
               node.root("cat /etc/pam.d/sshd") + "account required pam_slurm_adopt.so\n")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    adopted = node.probe("alice").expect_like(job)
    expect.contains(adopted.cgroup, job.view.cgroup.partition("/step_")[0] + "/step_extern")
    assert "GRES_GRANT" not in adopted.env, "audit mode set a variable"
    refusal = node.refused("bob")
    assert "pam_slurm_adopt" in refusal and "pam_gres" not in refusal, refusal

    entries = node.events(mode="audit", service="sshd")
    expect.equal([(entry["GRES_USER"], entry["GRES_EVENT"]) for entry in entries],
                 [("alice", "admit"), ("bob", "refuse")], "what audit mode would have done")

    # pam_slurm_adopt refused bob too. Without it he gets in, and would be locked out.
    node.root("sed -i /pam_slurm_adopt/d /etc/pam.d/sshd")
    node.login("bob", "true")
    expect.equal([entry["GRES_USER"] for entry in node.events(event="lockout")], ["bob"])
    node.root("echo 'account required pam_slurm_adopt.so' >>/etc/pam.d/sshd")

    node.policy()
    result = node.try_root("gres setup --exempt hpcadmin")
    assert result.status == 1 and "pam_slurm_adopt" in result.text, result


def errors(node):
    result = node.try_root("gres check --json")
    found = {finding["code"]: f"{finding['cause']}; {finding['fix']}"
             for finding in json.loads(result.out)["findings"] if finding["severity"] == "error"}
    expect.equal(result.status, int(bool(found)), "the exit status of gres check")
    return found


@long
def test_a_login_from_the_audit_is_named(node):
    remove_pam_systemd(node)
    node.policy("Mode=audit")
    early, admin = node.session("bob"), node.session("admin")
    pid = early.run("echo $$").strip()
    admin.run("true")
    node.policy()
    early.probe().expect_unconfined()
    expect.contains(errors(node)["login-unfenced"], "bob", pid)
    expect.contains(node.root("gres setup"), "bob has processes")
    early.logout()
    expect.eventually(lambda: not errors(node), "gres check is content")


@long
def test_pam_access_left_behind(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.write("/etc/security/access.conf", "+:root (hpcadmin):ALL\n-:ALL:ALL\n")
    node.write("/etc/pam.d/sshd", "account required pam_access.so\n" + node.root("cat /etc/pam.d/sshd"))
    node.refused("alice")
    expect.contains(errors(node)["locked-out"], "pam_access", "alice")
    result = node.try_root("gres explain --user alice")
    assert result.status == 1 and "pam_access.so at /etc/pam.d/sshd:1" in result.out, result

    node.write("/etc/security/access.conf", "+:root (hpcadmin) alice:ALL\n-:ALL:ALL\n")
    node.probe("alice").expect_like(job)
    expect.equal(errors(node), {}, "errors")
    expect.contains(node.root("gres check"), "warning: /etc/pam.d/sshd:1: pam_access.so can refuse")
    node.root("gres explain --user alice")


def test_audit_to_enforce_and_back(node):
    node.policy("Mode=audit")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    early, jobless = node.session("alice"), node.session("bob")
    early.probe().expect_unconfined()
    jobless.probe().expect_unconfined()

    node.policy()
    work = Work(node, job=job)
    early.probe().expect_like(job)
    jobless.probe().expect(set())

    node.policy("Mode=audit")
    node.probe("bob").expect_unconfined()
    for shell in (early, jobless, work.shell):
        shell.probe().expect_unconfined()
    job.cancel()
    expect.equal(node.alive(work.holder), {work.holder}, "holders after a job's end in audit mode")


@long
def test_upgrade_remove_and_purge(node):
    work = Work(node)
    node.defer(f"dpkg -i --force-confnew {NODE_DEB} && /opt/node/mode slurm")
    node.root(f"dpkg -i {NODE_DEB}")
    expect.equal(grant_ids(node), {work.job.id}, "grants after an upgrade")
    work.expect_intact()
    work.expect_login()

    # slurm.conf still names the hook, and Slurm drains a node whose hook is missing.
    node.root("dpkg --remove pam-gres")
    work.shell.probe().expect_unconfined()
    work.job.cancel()
    node.root("dpkg --purge pam-gres")
    slurm.submit(node, "bob", "--gres=gpu:tesla:1").cancel()
    expect.equal(node.root("sinfo -h -p main -o %T").strip(), "idle", "the node's state")
    for view in together(node.probe, ["alice", "carol"]):
        view.expect_unconfined()
