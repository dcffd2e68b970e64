"""Enterprise Linux's PAM stacks: authselect's own, under service files laid out as Red Hat's."""

from harness import expect, only_on
from harness.layout import TESLA
from harness.view import View

from ._leases import reserve

MODE = "none"

SERVICES = {
    "sshd": ["auth substack password-auth", "auth include postlogin",
             "account required pam_nologin.so", "account include password-auth",
             "session required pam_loginuid.so", "session required pam_namespace.so",
             "session optional pam_keyinit.so force revoke", "session include password-auth",
             "session include postlogin"],
    "crond": ["auth include system-auth", "account required pam_access.so",
              "account include system-auth", "session required pam_loginuid.so",
              "session include system-auth"],
    "systemd-user": ["account sufficient pam_unix.so no_pass_expiry", "account include system-auth",
                     "session required pam_loginuid.so", "session include system-auth"],
}
SETUP = "gres setup --exempt hpcadmin"
FINGERPRINT = "cd /etc/pam.d; ls -l --time-style=+; cat * /etc/authselect/*-auth"


@only_on("forky")
def test_the_sssd_profile(node):
    node.preserve("/etc/pam.d", "/etc/nsswitch.conf", "/etc/authselect", "/var/lib/authselect")
    node.root("gres setup --undo && mkdir -p /etc/authselect && "
              "authselect select --force sssd with-faillock with-mkhomedir")
    expect.contains(node.root("cat /etc/pam.d/password-auth"), "sufficient", "pam_localuser.so")
    for service, lines in SERVICES.items():
        node.root(f"cat >/etc/pam.d/{service}", stdin="\n".join(["#%PAM-1.0", *lines, ""]))
    node.policy("Match User=carol NoGrant=deny")
    before = node.root(FINGERPRINT)

    node.root(f"{SETUP} && authselect check && authselect apply-changes && gres check")
    reserve(node, "alice", "-G tesla:1")
    node.probe("alice").expect(TESLA)
    node.probe("alice", "systemd-run --user --quiet --scope").expect(TESLA)
    node.probe("bob").expect(set())
    node.probe("admin").expect_unconfined()
    expect.contains(node.refused("carol"), "pam_gres: access denied")
    for user, files in (("alice", TESLA), ("bob", set())):
        job = f"systemd-run -qP pam_login both /etc/pam.d crond {user} /usr/local/bin/probe"
        View.of(node.root(job)).expect(files)

    node.root("gres setup --undo && authselect check")
    expect.equal(node.root(FINGERPRINT), before, "the PAM files")
    node.probe("bob").expect_unconfined()
