"""Whatever breaks, no login is unconfined, no live job's work is killed and no node is drained."""

import itertools
import shlex
import time

from harness import expect, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.node import together
from harness.view import View

from ._common import FULL, QUICK_KILL, Work, grant_ids, reconcile

MODE = "slurm"


def confined_or_refused(node, job):
    for view in View.all_in(node.try_login(job.user, "probe").out):
        view.expect_like(job)


def timed_refusal(node, user):
    """The module's account phase alone, timed on the node. Returns its words and seconds."""
    result = node.try_root(f"TIMEFORMAT=%R; time pam_login account /etc/pam.d sshd {user} true")
    expect.equal(result.status, 1, "the account phase's status")
    return result.err, float(result.err.split()[-1])


@long
def test_slurm_daemons(node):
    work = Work(node)
    _, usual = timed_refusal(node, "bob")
    node.defer("systemctl kill --signal=CONT slurmctld; systemctl start slurmctld slurmd")
    for fault in ("systemctl kill --signal=STOP slurmctld",
                  "systemctl kill --signal=CONT slurmctld; systemctl stop slurmctld"):
        node.root(fault)
        reconcile(node)
        words, seconds = timed_refusal(node, "bob")
        assert "could not ask" in words and "no running job" not in words, words
        assert seconds < 5 + usual, f"the refusal took {seconds} s"
        work.expect_login()

    node.root("systemctl start slurmctld; systemctl restart slurmd")
    reconcile(node)
    expect.contains(node.refused("bob"), "no running job")
    work.expect_intact()
    work.job.cancel()
    work.expect_gone()


@long
def test_broken_configuration(node):
    work = Work(node)
    node.defer("systemctl start slurmctld slurmd")
    node.root("systemctl stop slurmd slurmctld")
    node.write("/etc/slurm/gres.conf", "Name=gpu File=/dev/nvidia[0-\n")
    expect.eventually(lambda: node.try_login("alice", "true").status, "gresd sees the edit")
    expect.contains(node.refused("alice"), "/etc/slurm/gres.conf:1")
    assert any("gres.conf:1" in entry["MESSAGE"] for entry in node.journal("-t gresd -t pam_gres"))

    node.preserve("/etc/slurm/slurm.conf")
    node.root("rm /etc/slurm/slurm.conf")
    expect.eventually(lambda: "could not ask" in node.refused("bob"), "gresd misses slurm.conf")
    work.expect_login()
    for view in together(node.probe, ["root", "admin"]):
        view.expect_unconfined()
    work.expect_intact()


@long
def test_longer_limit_and_suspension(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --time=60")
    # gresd learns of an end that is near, and is not told when it moves.
    limit = time.monotonic() + 15
    node.root(f"scontrol update JobId={job.id} EndTime=now+15")
    reconcile(node)
    node.wait_until("gres status | grep -E '[ (][0-9]+s'", 10)
    node.root(f"scontrol update JobId={job.id} TimeLimit=300")
    work = Work(node, job=job)

    node.root(f"scontrol suspend {job.id}")
    time.sleep(max(limit + 2 - time.monotonic(), 0))
    reconcile(node)
    expect.contains(node.refused("bob"), "no running job")
    expect.equal(node.alive(work.holder), {work.holder}, "the suspended login's process")
    node.root(f"scontrol resume {job.id}")
    expect.contains(node.try_login("alice", "gres info").text, "4h")
    work.expect_intact()


@long
def test_requeue(node):
    node.policy(QUICK_KILL)
    work = Work(node, gres="gpu:a100:1", files=GPUS[0])
    node.root(f"scontrol requeuehold {work.job.id}")
    node.wait_until(f"squeue -h -j {work.job.id} -o %T | grep PENDING")
    work.expect_gone()

    # The same id comes back with the other GPU.
    slurm.submit(node, "bob", "--gres=gpu:a100:1").view.expect(GPUS[0])
    node.root(f"scontrol update JobId={work.job.id} StartTime=now; scontrol release {work.job.id}")
    work.job.started(run=1).view.expect(GPUS[1])
    work.expect_login()


def test_missed_epilog(node):
    node.policy(QUICK_KILL)
    alices, carols = slurm.submit_all(node, ("alice", "--gres=gpu:tesla:1"),
                                      ("carol", "--gres=gpu:a100:1"))
    works = together(lambda case: Work(node, case[0].user, files=case[1], job=case[0]),
                     [(alices, TESLA), (carols, GPUS[0])])
    restore_hooks = slurm.without_hooks(node)
    alices.cancel()
    restore_hooks()
    bobs = slurm.submit(node, "bob", "--gres=gpu:tesla:1")
    expect.eventually(lambda: not node.alive(works[0].holder), "the next prolog ends it", 15)
    works[1].expect_intact()

    slurm.without_hooks(node)
    carols.cancel()
    reconcile(node)
    expect.eventually(lambda: grant_ids(node) == {bobs.id}, "a reconcile ends it", 20)
    works[1].expect_gone()


def test_job_name_that_imitates_scontrol(node):
    name = "x\n     Nodes=gpu001 CPU_IDs=0-7 Mem=2000 GRES=gpu:3(IDX:0-2)\nJobId=1 JobName=y"
    reported = slurm.submit(node, "alice", f"--job-name={shlex.quote(name)}")
    node.probe("alice").expect(set()).expect_like(reported)
    slurm.without_hooks(node)
    confined_or_refused(node, slurm.submit(node, "bob", f"--job-name={shlex.quote(name)}"))


@long
def test_systemd_reloads(node):
    job, other = slurm.submit_all(node, ("alice", "--gres=gpu:a100:1"),
                                  ("alice", "--gres=gpu:tesla:1"))
    work = Work(node, job=other)
    for verb in ("daemon-reload", "daemon-reexec"):
        node.root(f"systemctl {verb}")
        work.expect_intact()
        work.shell.probe("systemd-run --user --quiet --scope").expect_like(job, other)
    work.expect_login()


def test_a_known_job_needs_no_bus(node):
    work = Work(node)
    node.write(f"{SCRATCH}/sshd", "session required pam_gres.so\n")
    View.of(node.root("unshare --mount sh -c 'mount -t tmpfs none /run/dbus && "
                      f"pam_login session {SCRATCH} sshd alice /usr/local/bin/probe'")
            ).expect_like(work.job)


@long
def test_only_a_plain_prolog_takes_the_short_cut(node):
    def hook(phase, job, gpu):
        return node.root(f"SLURM_JOB_ID={job} SLURM_JOB_UID=1002 SLURM_JOB_GPUS={gpu} "
                         f"/usr/libexec/pam-gres/gres-slurm-hook /bin/echo {phase}").strip()

    node.defer("rm -f /run/gres/users/1002/grant.90000?; systemctl start gresd")
    node.root("systemctl stop gresd")  # it would end a job that Slurm does not know
    expect.equal(hook("prolog", 900001, 0), "", "what was passed on")
    for phase, job, gpu in [("prolog", 900002, 0), ("prolog", 900001, 1), ("prolog", 900002, 99),
                            ("epilog", 900001, 0)]:
        expect.equal(hook(phase, job, gpu), f"hook slurm {phase}", "what was passed on")
    expect.equal(node.root("cd /run/gres/users/1002; ls grant.*").split(), ["grant.900001"])


@long
def test_damaged_records(node):
    work = Work(node)
    record = f"/run/gres/users/1001/grant.{work.job.id}"
    for damage in (f"truncate -s 60 {record}", f"sed -i 1s/=.*/=999/ {record}",
                   "truncate -s 20 /run/gres/users/1001/fence /run/gres/node"):
        node.root(damage)
        confined_or_refused(node, work.job)
        reconcile(node)
    work.expect_login()
    work.expect_intact()
    work.job.cancel()
    work.expect_gone()


@long
def test_full_run(node):
    node.policy(QUICK_KILL)
    work = Work(node)
    doomed = Work(node, "carol", "gpu:a100:1", GPUS[0])
    node.defer("rm -f /run/filler")
    node.root(f"cat /dev/zero >/run/filler 2>{SCRATCH}/why; grep 'No space' {SCRATCH}/why")
    bobs = slurm.submit(node, "bob", "--gres=gpu:1g.5gb:1")
    together(lambda job: confined_or_refused(node, job), [work.job, bobs])
    doomed.job.cancel()
    expect.equal(node.alive(doomed.holder), set(), "holders of the ended job")
    work.expect_intact()

    node.root("rm /run/filler")
    node.probe("bob").expect_like(bobs)


def kill_gresd_at(node, call, step, action):
    """Kills gresd, during `action`, as a worker makes its nth call. Returns whether one did."""
    log = f"{SCRATCH}/strace"
    tracer = node.root(f"strace -f -e trace={call} -e inject={call}:signal=KILL:when={step} "
                       f"-p $(systemctl show -P MainPID gresd) &>{log} & "
                       f"await 30 'grep -q attached {log}'; echo $!").strip()
    action(f"grep -q 'killed by SIGKILL' {log}")
    return node.try_root(f"systemctl kill --signal=KILL gresd; await 30 '! kill -0 {tracer}'; "
                         f"systemctl restart gresd; "
                         f"grep -A1 '{call}(' {log} | grep '= ?'").status == 0


@long
def test_gresd_killed_at_each_step(node):
    """One real job's grant is made and ended repeatedly, beside one that must not feel it."""
    node.policy(QUICK_KILL)
    bystander = Work(node, gres="gpu:a100:1", files=GPUS[0])
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    record = f"/run/gres/users/1001/grant.{job.id}"

    def log_in(_):
        node.root(f"SLURM_JOB_ID={job.id} SLURM_JOB_UID=1001 SLURM_JOB_USER=alice "
                  f"SLURM_JOB_GPUS=2 /etc/gres/slurm-hook prolog")
        for view in View.all_in(node.try_login("alice", "probe").out):
            view.expect_like(job if view.env["GRES_GRANT"] == job.id else bystander.job)

    def end(killed):
        node.root(f"sed -i s/State=active/State=ending/ {record}; touch /run/gres/wake")
        node.wait_until(f"[ ! -e {record} ] || {killed}")

    # A record is written before and after each call to systemd.
    for call in ("sendmsg", "unlink", "rename") if FULL else ("rename",):
        for step in itertools.count(1):
            hit = kill_gresd_at(node, call, step, log_in)
            output = node.login("alice", "probe; hold -s /dev/nvidia2")
            View.of(output).expect_like(job)
            hit |= kill_gresd_at(node, call, step, end)
            expect.eventually(lambda: not node.alive(output.split()[-1]), "the holder is ended")
            node.wait_until(f"! grep -s State=ending {record}")
            if not hit:
                assert step > 1, f"no worker calls {call}"
                break
    bystander.expect_intact()

    drafts = "/run/gres/users/1001/.draft-*"
    node.root(f"touch {drafts[:-1]}killed && touch -d '1 hour ago' {drafts}")
    reconcile(node)
    node.wait_until(f"! ls {drafts}")
