"""`gres setup`: turning it on and off under working users, and never locking the admin out."""

import json

from harness import expect, in_mode, long, slurm
from harness.install import MODULE_DIRECTORY
from harness.layout import GPUS, POLICY, SCRATCH, TESLA
from harness.node import together

MODE = "none"

SETUP = "gres setup --exempt hpcadmin"
GRES_CONF = "/etc/gres/gres.conf"
SHIPPED_SUMS = r"""awk '/^ \/etc\/pam.d\// { print $2 "  " $1 }' /var/lib/dpkg/status"""


def configuration(node):
    return set(node.root(f"find /etc/pam.d /etc/systemd/logind.conf* {POLICY} -type f "
                         "-exec md5sum {} +").splitlines())


def removes_ipc(node):
    return node.root("busctl get-property org.freedesktop.login1 /org/freedesktop/login1 "
                     "org.freedesktop.login1.Manager RemoveIPC").strip() == "b true"


def test_on_a_server_in_use(node):
    node.defer(SETUP)
    node.preserve("/etc/pam.d/login")
    node.root("gres setup --undo")
    node.root(f"[ ! -e /etc/pam.d/systemd-user ] && {SHIPPED_SUMS} | md5sum -c")
    assert removes_ipc(node), "logind kept the drop-in"
    alice, bob = node.session("alice"), node.session("bob")
    bob.probe().expect_unconfined()
    holder = alice.hold("/dev/nvidia2")

    before = configuration(node)
    expect.contains(node.root(f"{SETUP} --dry-run"), "Would write /etc/pam.d/sshd",
                    "+ session required pam_gres.so", "+ RemoveIPC=no", "alice")
    expect.equal((configuration(node), node.status()["grants"]), (before, []), "after a dry run")

    node.root(SETUP)
    alice.probe().expect(TESLA)
    bob.probe().expect(set())
    expect.equal([(grant["user"], grant["kind"]) for grant in node.status()["grants"]],
                 [("alice", "reservation")], "grants")
    assert not removes_ipc(node), "logind did not take the drop-in"
    after = configuration(node)
    expect.contains(node.root("gres setup"), "set up already", "hpcadmin")
    expect.equal(configuration(node), after, "after a second run")

    node.root("echo '# mine' >>/etc/pam.d/login; gres setup --undo")
    for shell in (alice, bob):
        shell.probe().expect_unconfined()
    expect.equal(node.alive(holder), {holder}, "the work that was running")
    expect.equal(node.root("ls /run/systemd/system.control/ | grep user- || true"), "", "drop-ins")
    node.root("tail -n 1 /etc/pam.d/login | grep -x '# mine' && sed -i '$d' /etc/pam.d/login")
    expect.equal(configuration(node), before, "after the undo")


def test_undo_without_the_bus(node):
    shell = node.session("alice")
    shell.probe().expect(set())
    bus = "/run/dbus/system_bus_socket"
    node.defer(SETUP)
    node.root(f"mv {bus} {bus}.away; trap 'mv {bus}.away {bus}' EXIT; gres setup --undo")

    shell.probe().expect_unconfined()
    expect.equal(node.root("systemctl show -P DeviceAllow user-1001.slice").strip(), "", "the fence")
    expect.eventually(lambda: removes_ipc(node), "logind drops the setting", 10)


def test_refusals_change_nothing(node):
    node.policy("NoGrant=deny")
    before = configuration(node)
    as_admin = "echo 1005 >/proc/self/loginuid &&"
    for command, reason in {
        f"{as_admin} gres setup --exempt students": "lock you out",
        "gres setup --exempt hpcadmin,nosuch": "no group 'nosuch'",
        "as-user admin gres setup --undo": "only root",
    }.items():
        result = node.try_root(command)
        assert result.status == 1 and reason in result.err, result
    expect.contains(node.root(f"{as_admin} gres setup -n --exempt students,hpcadmin"),
                    "ingroup students")

    node.write(GRES_CONF, "Name=gpu File=/dev/nvidia[0-\n")
    result = node.try_root(f"{SETUP},students")
    assert result.status == 1 and f"{GRES_CONF}:1" in result.text, result
    expect.equal(configuration(node), before, "the configuration")


def test_users_are_told_what_is_broken(node):
    node.root("as-user alice gres reserve --index=0")
    node.preserve(GRES_CONF)
    node.preserve(POLICY)
    node.defer("chmod 755 /run/gres; systemctl restart gresd")
    faults = [
        (f"echo Sevral=all >>{POLICY}", f"sed -i '$d' {POLICY}", f"{POLICY}:2: Sevral="),
        (f"chmod o+w {POLICY}", f"chmod o-w {POLICY}", f"{POLICY} is not trusted"),
        ("chmod o+w /run/gres", "chmod o-w /run/gres", "/run/gres is not trusted"),
    ]
    for cause, mend, reason in faults:
        node.root(cause)
        expect.contains(node.refused("alice"), reason)
        node.root(mend)
    node.probe("alice").expect(GPUS[0])

    node.root(f"echo 'Name=gpu File=/dev/nvidia[0-' >{GRES_CONF}")
    node.wait_until("! gres explain --user alice")
    expect.contains(node.refused("alice"), f"{GRES_CONF}:1")


def test_admins_get_in_whatever_is_broken(node):
    def only_admins_get_in():
        root, admin, refusal = together(
            lambda user: node.refused(user) if user == "alice" else node.probe(user),
            ["root", "admin", "alice"])
        for view in (root, admin):
            view.expect_unconfined()
        return refusal

    module = f"{MODULE_DIRECTORY}/pam_gres.so"
    node.defer("[ ! -d /run/gres.away ] || { rm -f /run/gres; mv /run/gres.away /run/gres; }; "
               "systemctl unmask --runtime gresd; systemctl restart gresd")
    node.root("systemctl mask --runtime --now gresd; mv /run/gres /run/gres.away; touch /run/gres")
    expect.contains(only_admins_get_in(), "pam_gres: access denied", "/run/gres")
    expect.contains([entry["MESSAGE"].partition(": ")[2] for entry in node.journal()],
                    'requirement "user ingroup hpcadmin" was met by user "admin"')

    node.write(POLICY, "\0")
    node.write(GRES_CONF, "\0")
    node.preserve(module)
    node.root(f"rm {module}")
    only_admins_get_in()
    # The system's own cron jobs go on too.
    node.root("pam_login session /etc/pam.d cron daemon true")
    assert node.try_root("pam_login session /etc/pam.d cron alice true").status == 1


@in_mode("slurm")
def test_under_slurm(node):
    node.write(f"{SCRATCH}/slurm.conf", "ClusterName=other\nNodeName=gpu[002-009]\n")
    node.policy(f"SlurmConf={SCRATCH}/slurm.conf")
    result = node.try_root(SETUP)
    assert result.status == 1 and "nothing was changed" in result.err, result
    expect.contains(result.out, "gpu001", f"{SCRATCH}/slurm.conf")

    expect.contains(node.root(f"rm {POLICY}; {SETUP}"), "Prolog=/etc/gres/slurm-hook")
    expect.equal(node.root(f"grep '^[^#]' {POLICY}"),
                 "SharedMemory=25%\nQueue=fair\nScheduler=slurm\n", "the new policy")

    # Only the prolog has spoken of this job, so explain has to ask for its CPUs.
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    grant = json.loads(node.root("as-user alice gres explain --json"))["grant"]
    cpus = f"{min(job.view.widest)}-{max(job.view.widest)}"
    expect.equal((grant["id"], set(grant["gres"][0]["files"]), grant["cpus"]),
                 (job.id, job.view.gres, cpus), "the grant")


def test_offline_in_an_image(node):
    image = f"{SCRATCH}/image"
    node.defer(f"umount -q {image}/usr; true")
    node.root(f"mkdir -p {image}/usr && cd {image} && cp -a /etc /bin /sbin /lib /lib64 . && "
              "mount --bind -o ro /usr usr")
    in_image = f"chroot {image} gres setup"
    before = configuration(node)
    node.root(f"{in_image} --undo --offline && rm {image}{POLICY} && ! grep -r pam_gres {image}/etc/pam.d")

    result = node.try_root(in_image)
    assert result.status == 1 and "--offline" in result.err, result
    for changed in (True, False):
        done = json.loads(node.root(f"{in_image} --offline --json --scheduler=slurm --exempt hpcadmin"))
        expect.equal((done["changed"], done["scheduler"]), (changed, "slurm"), "what setup did")
    node.root(f"diff -r /etc/pam.d {image}/etc/pam.d && grep -x Scheduler=slurm {image}{POLICY}")
    expect.equal(configuration(node), before, "the configuration outside the image")


@long
def test_says_whom_it_admits(node):
    """slurmd is installed here, and does not run."""
    node.preserve(POLICY)
    said = node.root(f"rm {POLICY}; {SETUP}")
    expect.contains(said, "slurmd does not run", "only users who have a Slurm job", "hpcadmin",
                    "--scheduler=none")
    expect.contains(node.refused("alice"), "Slurm")

    expect.contains(node.root(f"{SETUP} --scheduler=none"), "admit everyone")
    expect.equal(node.root(f"grep '^[^#]' {POLICY}"), "SharedMemory=25%\nQueue=fair\nScheduler=none\n", "the policy")
    node.probe("alice").expect(set())

    node.root(f"rm {POLICY}; {SETUP} --scheduler=none")
    expect.equal(node.root(f"grep '^[^#]' {POLICY}"), "Queue=fair\nScheduler=none\n", "a new policy")


def test_no_leases_beside_a_schedulers_daemon(node):
    node.preserve(POLICY, "/usr/sbin/slurmd")
    node.defer("systemctl stop execd; systemctl restart gresd")
    node.root("systemctl stop '*slurmstepd.scope'")  # slurmd leaves a process there
    node.root(f"rm -f {POLICY} /usr/sbin/slurmd /run/gres/slurmd; cp /bin/sleep {SCRATCH}/sge_execd; "
              f"systemd-run -q --collect --unit execd -p Type=exec {SCRATCH}/sge_execd infinity")
    result = node.try_root(f"{SETUP} --json")
    assert result.status == 1 and "sge_execd" in json.loads(result.out)["error"], result
    node.root(f"[ ! -e {POLICY} ]")

    # The same program is no daemon when a user runs it.
    node.root(f"systemctl stop execd; systemd-run -q --collect --unit execd -p Type=exec --uid alice "
              f"{SCRATCH}/sge_execd infinity")
    expect.equal(json.loads(node.root(f"{SETUP} --json"))["scheduler"], "none")
