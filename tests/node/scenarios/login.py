"""An ssh login gets exactly what a step of its job gets."""

import json

from harness import expect, long, slurm
from harness.layout import GPUS, NICS, SCRATCH, TESLA, UIDS
from harness.node import together
from harness.view import View

from ._common import MIB, remove_pam_systemd

MODE = "slurm"


def compare_in_every_stack(node, cases):
    """`cases` has (user, sbatch options, the files that Slurm gives for them)."""
    jobs = slurm.submit_all(node, *(case[:2] for case in cases))
    for job, (_, _, files) in zip(jobs, cases):
        job.view.expect(files)
    node.status()  # has Slurm asked now: several logins that all do can outlast their time-out here

    def compare(scope_prefix):
        for job, view in zip(jobs, together(lambda job: node.probe(job.user), jobs)):
            view.expect_like(job)
            expect.equal(view.memory, job.view.memory, "the memory limit")
            expect.contains(view.cgroup, f"/user-{UIDS[job.user]}.slice/{scope_prefix}")
            expect.equal(view.env.get("XDG_RUNTIME_DIR"), f"/run/user/{view.uid}")
            for name in ("SLURM_JOB_ID", "SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES"):
                expect.equal(view.env.get(name), job.view.env.get(name), name)

    compare("session-")
    node.policy("Scope=own")
    compare("gres-")
    node.policy()
    remove_pam_systemd(node)
    compare("gres-")


def test_whole_gpus_and_other_gres(node):
    compare_in_every_stack(node, [
        ("alice", "--gres=gpu:tesla:1", TESLA),
        ("bob", "--gres=gpu:a100:2", GPUS[0] | GPUS[1]),
        ("carol", "--gres=nic:1,tape:2", NICS[0]),
    ])


@long
def test_slices_shards_and_no_gpu(node):
    compare_in_every_stack(node, [
        ("alice", "--gres=gpu:1g.5gb:1", GPUS[3]),
        ("bob", "--gres=gpu:1g.5gb:1", GPUS[4]),
        ("carol", "--gres=shard:1", GPUS[1]),
        ("dave", "", set()),
    ])


def test_every_way_in(node):
    every_way_in(node)


def every_way_in(node, unit=""):
    """`unit` is a part of the cgroup that each login has to be in."""
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.defer("systemctl stop krb5-kdc; systemctl restart ssh")
    node.preserve("/etc/ssh", "/etc/shadow", "/etc/krb5.conf", "/etc/krb5.keytab", "/etc/krb5kdc",
                  "/var/lib/krb5kdc")
    node.root("/opt/node/enable-every-authentication")
    ssh = (f"as-user alice env SSH_ASKPASS={SCRATCH}/askpass SSH_ASKPASS_REQUIRE=force "
           f"KRB5CCNAME={SCRATCH}/ticket ssh -oPreferredAuthentications=")
    ways = [f"{ssh}{method} gpu001 probe" for method in (
        "password", "keyboard-interactive", f"publickey -oIdentitiesOnly=yes -i {SCRATCH}/signed",
        "hostbased -oHostbasedAuthentication=yes", "gssapi-with-mic -oGSSAPIAuthentication=yes")]
    for output in together(node.root, ways):
        expect.contains(View.of(output).expect_like(job).cgroup, unit)

    # Nothing of ours may get into the stream of a file transfer.
    node.root(f"cd {SCRATCH} && head -c 50000 /dev/urandom >data")
    together(node.root, [f"scp {SCRATCH}/data alice@gpu001:{SCRATCH}/by-scp",
                         f"scp -O {SCRATCH}/data alice@gpu001:{SCRATCH}/by-old-scp",
                         f"echo put {SCRATCH}/data {SCRATCH}/by-sftp | sftp -b - alice@gpu001"])
    node.root(f"cd {SCRATCH} && cmp data by-scp && cmp data by-old-scp && cmp data by-sftp")

    node.write("/home/alice/.bash_profile", f"probe >{SCRATCH}/console; exit\n")
    node.root("systemd-run --quiet --collect -p StandardInput=tty -p TTYPath=/dev/tty2 "
              "login -f alice")
    node.wait_until(f"[ -s {SCRATCH}/console ]")
    expect.contains(View.of(node.root(f"cat {SCRATCH}/console")).expect_like(job).cgroup, unit)


def expect_variables(view, job):
    wanted = {"GRES_GRANT": job.id, "SLURM_JOB_ID": job.id, "GRES_GPUS": "2", "SLURM_JOB_GPUS": "2",
              "SLURM_GPUS_ON_NODE": "1", "CUDA_VISIBLE_DEVICES": "0"}
    expect.equal({name: view.env.get(name) for name in wanted}, wanted, "variables")
    sizes = {name for name in view.env if name.startswith("SLURM_")} - set(wanted)
    expect.equal(sizes, set(), "variables that a later sbatch would inherit")


def test_what_a_login_has(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=100M --time=90")
    cpus = f"{min(job.view.cpus)}-{max(job.view.cpus)}"
    shell = node.session("alice", terminal=True)
    greeting = shell.expect(r"gres: ([^\n]*)\n")[1]
    expect.contains(greeting, f"job {job.id}", "gpu 2", "tesla", f"CPUs {cpus}", "1h", "left")
    view = shell.probe().expect_like(job)
    expect_variables(view, job)
    expect.equal(view.memory, 100 * MIB, "the memory limit")
    expect.equal(shell.run('stat -c "%U %a" $XDG_RUNTIME_DIR').strip(), "alice 700")
    expect.contains(shell.run("gres info | cat"), job.id, "/dev/nvidia2", cpus)
    grant, = json.loads(shell.run("gres status --json | cat"))["grants"]
    expect.equal([grant[key] for key in ("id", "user", "source", "cpus")],
                 [job.id, "alice", "slurm", cpus], "the grant in gres status")

    entry, = node.events(user="alice", service="sshd")
    expect.equal([entry[f"GRES_{key}"] for key in ("EVENT", "GRANT")], ["admit", job.id])
    expect.contains(entry["GRES_LIST"], "gpu 2")
    expect.equal(len(node.events(event="grant", grant=job.id)), 1, "entries for the grant")
    errors = node.journal("-p warning -t pam_gres -t gresd -t sshd -t sshd-session")
    expect.equal([error["MESSAGE"] for error in errors], [], "errors in the journal")

    # The user's own manager starts these outside the login's scope.
    for prefix in ("systemd-run --user --quiet --pipe", "systemd-run --user --quiet --scope"):
        escaped = shell.probe(prefix).expect_like(job)
        expect.contains(escaped.cgroup, "/user@1001.service/")
    shell.probe("taskset -c 0-7 env -u CUDA_VISIBLE_DEVICES").expect_like(job)

    # The kernel ends what passes the memory limit, and only that.
    shell.run("dd if=/dev/zero of=/dev/null bs=150M count=1", status=137)
    shell.probe().expect_like(job)


def test_tmux_outlives_the_login(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.write("/etc/systemd/logind.conf.d/90-quick.conf", "[Login]\nUserStopDelaySec=0\n")
    node.defer("rm /etc/systemd/logind.conf.d/90-quick.conf; systemctl restart systemd-logind")
    node.root("systemctl restart systemd-logind")
    node.login("alice", f"tmux new -d 'until [ -e {SCRATCH}/go ]; do sleep 0.3; done; "
               f"probe >{SCRATCH}/pane; sleep infinity'")
    node.wait_until("! pgrep -u alice sshd && loginctl show-user alice -p State | grep closing")
    node.root(f"touch {SCRATCH}/go")
    node.wait_until(f"[ -s {SCRATCH}/pane ]")
    View.of(node.root(f"cat {SCRATCH}/pane")).expect_like(job)
    expect.contains(node.login("alice", "tmux list-sessions"), "1 windows")


def test_no_running_job(node):
    slurm.queue(node, "bob", "--hold --gres=gpu:1")
    job = slurm.submit(node, "carol", "--gres=gpu:tesla:1")
    expect.contains(node.refused("alice"), "no running job", "gpu001", "sbatch")
    expect.contains(node.refused("bob"), "no running job", "pending")
    entry, = node.events(user="alice")
    expect.equal(entry["GRES_EVENT"], "refuse")
    expect.contains(entry["GRES_REASON"], "no running job")

    node.policy("Match User=alice NoGrant=shared")
    alice, carol, admin = together(node.probe, ["alice", "carol", "admin"])
    alice.expect(set())
    carol.expect_like(job)
    admin.expect_unconfined()


@long
def test_job_from_before_the_setup(node):
    node.defer("systemctl start gresd; gres setup --exempt hpcadmin")
    node.root("gres setup --undo && systemctl stop gresd")
    restore_hooks = slurm.without_hooks(node)
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1,nic:1")
    restore_hooks()
    node.root("gres setup --exempt hpcadmin")
    node.probe("alice").expect(TESLA | NICS[0]).expect_like(job)

    # While gresd runs, a job that no prolog reported is found when its owner logs in.
    slurm.without_hooks(node)
    unreported = slurm.submit(node, "bob", "--gres=gpu:1g.5gb:1")
    node.probe("bob").expect(GPUS[3]).expect_like(unreported)


def test_pam_systemd_in_the_wrong_place(node):
    """It takes the login out of our scope, but not out of the fence."""
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    line = remove_pam_systemd(node)
    node.write("/etc/pam.d/sshd", node.root("cat /etc/pam.d/sshd") + line)
    node.probe("alice").expect_like(job)
    expect.contains(node.try_root("gres check").text, "pam_systemd")
