"""The rpm's life. Debian's libpam finds its module through a link."""

from harness import expect, only_on
from harness.image import TREE
from harness.install import MODULE_DIRECTORY, NODE_DEB, upload
from harness.layout import POLICY, SCRATCH, TESLA

from ._leases import leases, reserve
from .package import gresd_pid

MODE = "none"

RPM = f"{SCRATCH}/pam-gres.rpm"
LINK = f"{MODULE_DIRECTORY}/pam_gres.so"
# Red Hat's package, as far as the trigger sees it.
COCKPIT_SPEC = """Name: cockpit-ws
Version: 1
Release: 1
Summary: A PAM file
License: MIT
%description
%install
install -D -m 644 /etc/pam.d/runuser-l %{buildroot}/etc/pam.d/cockpit
echo 'account include common-account' >>%{buildroot}/etc/pam.d/cockpit
%files
/etc/pam.d/cockpit
"""
SLOW = 900  # seconds; each step rebuilds SELinux's policy


@only_on("enterprise")
def test_install_upgrade_and_remove(node):
    upload(node, {RPM: TREE / "build/pam-gres.rpm", f"{RPM}.2": TREE / "build/next-release.rpm",
                  f"{RPM}.page": TREE / "build/pam-gres-cockpit.rpm"})
    node.defer(f"rpm -e --nodeps --noscripts pam-gres; rm -f {LINK}; dpkg -i {NODE_DEB}; "
               "/opt/node/mode none")
    node.root("dpkg --purge pam-gres cockpit-ws", seconds=SLOW)
    untouched = node.root("cat /etc/pam.d/*")

    node.root(f"rpm -i --nodeps {RPM} && ln -s /usr/lib64/security/pam_gres.so {LINK}",
              seconds=SLOW)
    node.root("systemctl is-enabled gresd && systemctl is-active gresd && rpm -V --nodeps pam-gres "
              "&& ! systemctl is-enabled gres-metrics.timer")
    expect.contains(node.root("ls -dZ /run/gres"), "pam_gres_runtime_t")
    node.probe("bob").expect_unconfined()
    node.root("gres setup --scheduler=none --exempt hpcadmin")
    lease = reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    holder, old_pid = shell.hold("/dev/nvidia2"), gresd_pid(node)

    node.root(f"rpmbuild --quiet -bb -D '_topdir {SCRATCH}' -D '_rpmdir {SCRATCH}/made' "
              f"$(cat >{SCRATCH}/spec; echo {SCRATCH}/spec) && "
              f"rpm -i --nodeps {SCRATCH}/made/*/cockpit-ws-1*.rpm {RPM}.page", stdin=COCKPIT_SPEC)
    expect.contains(node.root("cat /etc/pam.d/cockpit /usr/share/cockpit/gres/manifest.json; "
                              "rpm -e --nodeps cockpit-ws pam-gres-cockpit"),
                    "session required pam_gres.so", "GPUs")

    node.preserve("/etc/gres/torque-epilogue")
    node.root(f"echo '# mine' >>/etc/gres/torque-epilogue; rpm -U --nodeps {RPM}.2", seconds=SLOW)
    expect.equal(node.root("rpm -q --qf '%{release} ' pam-gres"), "2 ", "the installed releases")
    assert gresd_pid(node) not in (0, old_pid), "the upgrade did not restart gresd"
    expect.equal(list(leases(node)), [lease], "the leases")
    shell.probe().expect(TESLA)
    node.probe("bob").expect(set())
    expect.contains(node.root("cat /etc/gres/torque-epilogue"), "# mine")

    node.root("rpm -e --nodeps pam-gres", seconds=SLOW)
    shell.probe().expect_unconfined()
    node.probe("bob").expect_unconfined()
    expect.equal(node.alive(holder), {holder}, "the work that was running")
    expect.equal(node.root("cat /etc/pam.d/*"), untouched, "the PAM files")
    left = node.try_root("pidof gresd; ls -d /run/gres; semodule -l | grep pam_gres").out
    expect.equal(left, "", "what the removal leaves")
    node.root(f"test -e {POLICY} && /etc/gres/slurm-hook epilog")
