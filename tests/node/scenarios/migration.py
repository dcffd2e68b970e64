"""Coming from pam_slurm_adopt, and leaving again, while jobs run."""

from harness import expect, long, slurm
from harness.install import NODE_DEB
from harness.node import together

from ._common import Work, grant_ids, remove_pam_systemd

MODE = "slurm"


def test_audit_beside_pam_slurm_adopt(node):
    node.policy("Mode=audit")
    remove_pam_systemd(node)
    node.write("/etc/pam.d/sshd",
               node.root("cat /etc/pam.d/sshd") + "account required pam_slurm_adopt.so\n")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    adopted = node.probe("alice").expect_like(job)
    expect.contains(adopted.cgroup, f"/job_{job.id}/step_extern")
    assert "GRES_GRANT" not in adopted.env, "audit mode set a variable"
    refusal = node.refused("bob")
    assert "pam_slurm_adopt" in refusal and "pam_gres" not in refusal, refusal

    entries = node.events(mode="audit", service="sshd")
    expect.equal([(entry["GRES_USER"], entry["GRES_EVENT"]) for entry in entries],
                 [("alice", "admit"), ("bob", "refuse")], "what audit mode would have done")

    node.policy()
    result = node.try_root("gres setup --exempt hpcadmin")
    assert result.status == 1 and "pam_slurm_adopt" in result.text, result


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
