"""The package's life, and `make install` in its place. migration.py upgrades under Slurm."""

from harness import expect, in_mode, long, slurm
from harness.install import NODE_DEB
from harness.layout import POLICY, TESLA

from ._leases import gres, leases, reserve, submit

MODE = "none"

INSTALL = f"dpkg -i {NODE_DEB}"
TREE = "/opt/node/tree.tar"
HOOKS = ["slurm-hook", "torque-epilogue", "torque-prologue"]


def gresd_pid(node):
    return int(node.root("systemctl show --value -p MainPID gresd"))


@long
def test_upgrade_purge_and_install(node):
    node.defer(f"dpkg -s pam-gres >/dev/null || {INSTALL}; /opt/node/mode none")
    node.preserve("/etc/gres/torque-epilogue")
    lease = node.root("as-user alice gres reserve --gres=gpu:tesla:1").strip()
    shell = node.session("alice")
    holder, old_pid = shell.hold("/dev/nvidia2"), gresd_pid(node)

    node.root(f"echo '# mine' >>/etc/gres/torque-epilogue; {INSTALL}")
    assert gresd_pid(node) not in (0, old_pid), "the upgrade did not restart gresd"
    expect.equal([grant["id"] for grant in node.status()["grants"]], [lease], "grants")
    shell.probe().expect(TESLA)
    expect.contains(node.root("cat /etc/gres/torque-epilogue"), "# mine")

    node.root("dpkg --purge pam-gres")
    shell.probe().expect_unconfined()
    expect.equal(node.alive(holder), {holder}, "the work that was running")
    left = node.try_root(f"grep -rl pam_gres /etc/pam.d; pidof gresd; ls -d /run/gres {POLICY} "
                         "/var/lib/{pam-,}gres /etc/systemd/logind.conf.d/*gres*")
    expect.equal(left.out, "", "what a purge leaves")
    # slurm.conf names its hook, though Slurm is stopped; gres.conf is the admin's.
    expect.equal(node.root("ls /etc/gres").split(), ["gres.conf", "slurm-hook"], "/etc/gres")
    node.root("/etc/gres/slurm-hook epilog")

    node.root(f"{INSTALL} && systemctl is-enabled gresd && systemctl is-active gresd")
    expect.equal(node.root("ls /etc/gres").split(),
                 sorted(["gres.conf", "pbs-hook", "torque-starter", *HOOKS]), "/etc/gres")
    node.probe("bob").expect_unconfined()
    shell.probe().expect_unconfined()


@long
def test_removing_keeps_the_store(node):
    node.defer(f"{INSTALL}; /opt/node/mode none")
    lease = reserve(node, "bob", "-G tesla:1 -t 1h")
    waiting = submit(node, "alice", "-G tesla:1", "exit 5")

    node.root(f"dpkg --remove pam-gres && [ ! -e /run/gres ] && {INSTALL} && "
              "gres setup --exempt hpcadmin")
    expect.eventually(lambda: list(leases(node)) == [lease], "the reservation is back")
    node.probe("bob").expect(TESLA)
    node.root(f"gres release {lease}")
    expect.equal(gres(node, "alice", f"wait {waiting}").status, 5, "the run that waited")


@in_mode("slurm")
@long
def test_make_install(node):
    node.defer(f"{INSTALL}; /opt/node/mode slurm")
    node.root("dpkg --purge pam-gres; rm /etc/gres/slurm-hook")
    node.defer(f"gres setup --undo; systemctl disable --now gresd; tar -tf {TREE} | env -C / xargs rm")
    node.root(f"tar -xf {TREE} --no-same-owner -C / && systemctl daemon-reload && "
              "systemctl enable --now gresd && /usr/local/bin/gres setup --exempt hpcadmin")
    expect.equal(node.root(f"readlink /proc/{gresd_pid(node)}/exe"), "/usr/local/sbin/gresd\n", "gresd")

    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.root(f"ls /run/gres/users/*/grant.{job.id}")  # from the prolog: nobody has asked Slurm yet
    shell = node.session("alice")
    shell.probe().expect_like(job)
    expect.contains(node.refused("bob"), "no running job")
    job.cancel()
    shell.wait()


def test_hooks_pass_on_only_what_they_must(node):
    node.preserve("/usr/bin/gres")
    statuses = {"exit 0": "0 0 0", "exit 1": "0 0 2", "exit 3": "1 0 1", "kill -SEGV $$": "0 0 2",
                None: "0 0 0"}
    for script, expected in statuses.items():
        node.root("rm /usr/bin/gres" + (" && install /dev/stdin /usr/bin/gres" if script else ""),
                  stdin=f"#!/bin/sh\n{script}\n")
        got = node.root(f"for hook in {' '.join(HOOKS)}; do env -i /etc/gres/$hook; echo $?; done")
        expect.equal(got.split(), expected.split(), f"the hooks' statuses where gres does {script}")
