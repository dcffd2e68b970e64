"""Scope=job: logins in the job's extern step."""

import json
import time

from harness import expect, long, only_on, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.node import together
from harness.view import View

from ._common import MIB, QUICK_KILL, remove_pam_systemd
from .login import every_way_in, expect_variables

MODE = "slurm"

IN_STEP = "/step_extern/user"


def start(node, options="--gres=gpu:tesla:1", *policy):
    node.policy("Scope=job", QUICK_KILL, *policy)
    return slurm.submit(node, "alice", options)


def job_cgroup(job):
    return job.view.cgroup.partition("/step_")[0]


def expect_inside(view, job):
    expect.contains(view.cgroup, job_cgroup(job) + IN_STEP)
    return view.expect_like(job)


def expect_beside(node, job, reason):
    expect.contains(node.probe("alice").expect_like(job).cgroup, "/user-1001.slice/")
    expect.contains(node.events(event="admit", service="sshd")[-1]["MESSAGE"],
                    "beside the job", reason)


def conf_with(node, *lines):
    return "\n".join([*lines, node.root("grep -v ^PrologFlags /opt/node/slurm.conf")])


def test_what_a_login_has(node):
    job = start(node, "--gres=gpu:tesla:1 --mem=200M")
    shell = node.session("alice", terminal=True)
    view = expect_inside(shell.probe(), job)
    expect_variables(view, job)
    expect.contains(node.root(f"scontrol listpids {job.id}"), shell.run("echo $$").strip())
    expect.equal(shell.run("cat /proc/self/oom_score_adj").strip(), "0", "the OOM score")
    assert "slurm" not in node.root("cat /proc/$(pgrep -nf 'sshd.*alice .priv')/maps"), "libslurm"

    # One budget for the job and all of its logins.
    fillers = [int(shell.run("fill 120")), int(node.login("alice", "fill 120"))]
    expect.equal(node.alive(*fillers), {fillers[1]}, "what fits into the job")
    assert job.running(), "the job was hurt"

    escaped = shell.probe("systemd-run --user --quiet --pipe").expect_like(job)
    expect.contains(escaped.cgroup, "/user@1001.service/")
    expect.equal(escaped.memory, 200 * MIB, "the fence's limit")
    expect.equal(json.loads(shell.run("gres info --json | cat"))["confinement"], "job")
    assert json.loads(shell.run("gres explain --json | cat"))["in_job"], "explain"
    scope, = node.status()["scopes"]
    expect.equal((scope["in_job"], scope["grants"]), (True, [job.id]), "the scope in gres status")
    expect.contains(node.root("gres check"), "all is well")

    # tmux outlives the logout, which logs no error, and ends with the job.
    shell.run(f"tmux new -d 'until [ -e {SCRATCH}/go ]; do sleep 0.3; done; "
              f"probe >{SCRATCH}/pane; sleep infinity'")
    shell.logout()
    node.wait_until("! pgrep -u alice sshd && ! loginctl list-sessions | grep 'alice.* user '")
    node.root(f"systemctl stop user@1001; touch {SCRATCH}/go")
    node.wait_until(f"[ -s {SCRATCH}/pane ]")
    expect_inside(View.of(node.root(f"cat {SCRATCH}/pane")), job)
    errors = node.journal("-p warning -t pam_gres -t gresd -t sshd -t sshd-session")
    expect.equal([error["MESSAGE"] for error in errors], [], "errors in the journal")
    job.cancel()
    node.wait_until("! pgrep -u alice && ! ls /run/gres/users/1001/scope.*", 20)


def test_choosing_and_narrowing(node):
    pair = start(node, "--gres=gpu:a100:2 --cpus-per-task=4")
    other = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    shell = node.session("alice")
    expect_inside(shell.probe(), other)
    shell.probe(f"gres run -j {pair.id} --").expect_like(pair)

    shell.run(f"gres use {pair.id}")
    shell = node.session("alice")
    expect_inside(shell.probe(), pair)
    part = shell.probe("gres run --index=1 -c 2 --")
    expect.contains(part.cgroup, IN_STEP)
    expect.equal((part.env["CUDA_VISIBLE_DEVICES"], part.env["GRES_GPUS"], len(part.cpus)),
                 ("1", "1", 2), "the part of the job")

    node.root("rm -f /run/gres/users/1001/choice")
    node.policy("Scope=job", "Several=all")
    node.probe("alice").expect(GPUS[0] | GPUS[1] | TESLA)
    expect.contains(node.root("gres explain --user alice"), "beside the job", "Several=all")
    expect.contains(node.refused("bob"), "no running job")


@long
def test_every_way_in(node):
    node.policy("Scope=job")
    every_way_in(node, IN_STEP)


@long
def test_without_pam_systemd_and_suspended(node):
    remove_pam_systemd(node)
    node.policy("Scope=job")
    job = allocate(node)
    node.root(f"scontrol suspend {job.id}; await 20 'grep -x 1 "
              f"/sys/fs/cgroup{job_cgroup(job)}/step_extern/user/cgroup.freeze'")
    expect.contains(node.refused("alice", seconds=30), f"job {job.id} is suspended")
    node.root(f"scontrol resume {job.id}; await 20 'grep -x 0 "
              f"/sys/fs/cgroup{job_cgroup(job)}/step_extern/user/cgroup.freeze'")
    shell = node.session("alice")
    cgroup = expect_inside(shell.probe(), job).cgroup

    node.root(f"scontrol suspend {job.id}")
    node.wait_until(f"grep 'frozen 1' /sys/fs/cgroup{cgroup}/cgroup.events")
    expect.contains(node.refused("alice", seconds=30), f"job {job.id} is suspended")
    node.root(f"scontrol resume {job.id}")
    expect_inside(shell.probe(), job)
    expect_inside(node.probe("alice"), job)


def expect_private_directories(node, job, shell):
    step = f"as-user alice srun --jobid={job.id} --overlap"
    node.root(f"{step} sh -c 'echo job >/tmp/own; echo job >/dev/shm/own' && "
              "[ ! -e /tmp/own ] && [ ! -e /dev/shm/own ]")
    expect.equal(shell.run("cat /tmp/own /dev/shm/own"), "job\njob\n", "the job's own files")
    expect.equal(shell.run('stat -c "%U %a" $XDG_RUNTIME_DIR'), "alice 700\n")
    shell.run("systemctl --user is-active default.target")
    expect.equal(json.loads(shell.run("gres info --json"))["confinement"], "job")
    return step


def allocate(node, options=""):
    """A job with no step but the extern one."""
    node.root(f"as-user alice env DISPLAY=localhost:10 salloc --no-shell {options} "
              "--gres=gpu:tesla:1")
    job = slurm.Job(node, "alice", node.root("squeue -h -o %A").strip())
    job.view = View.of(node.root(f"as-user alice srun --jobid={job.id} --overlap probe"))
    return job


@long
def test_tmp_x11_and_accounting(node):
    node.policy("Scope=job")
    node.preserve("/home/alice/.Xauthority", "/var/jobs")
    slurm.reconfigure(node, {
        "job_container.conf": "AutoBasePath=true\nBasePath=/var/jobs\n",
        "slurm.conf": conf_with(node, "PrologFlags=X11", "JobAcctGatherType=jobacct_gather/cgroup",
                                "JobContainerType=job_container/tmpfs")})
    slurm.end_jobs_first(node)
    node.root(f"as-user alice xauth add gpu001/unix:10 . {'ab' * 16} 2>&1")
    job = allocate(node, "--x11 --mem=300M")
    shell = node.session("alice")
    view = expect_inside(shell.probe(), job)
    expect_private_directories(node, job, shell)

    expect.equal([view.env["DISPLAY"], view.env["XAUTHORITY"]],
                 [job.view.env["DISPLAY"], job.view.env["XAUTHORITY"]], "the X11 variables")
    expect.contains(shell.run("xauth list"), "ab" * 16)
    shell.run("fill 100")
    used = f"sstat -n --noconvert -o MaxRSS -j {job.id}.extern | tr -dc 0-9"
    expect.eventually(lambda: int(node.root(used) or 0) > 100 * MIB, "sstat counts the login")


@long
@only_on("trixie")
def test_slurm_sets_a_logins_resource_limits(node):
    slurm.reconfigure(node, {"slurm.conf": conf_with(
        node, "PrologFlags=Contain", "JobAcctGatherType=jobacct_gather/cgroup",
        "LaunchParameters=ulimit_pam_adopt")})
    slurm.end_jobs_first(node)
    job = start(node, "--gres=gpu:tesla:1 --mem=300M")
    expect_inside(node.probe("alice"), job)
    expect.equal(node.login("alice", "ulimit -m"), f"{300 * 1024}\n", "the login's RLIMIT_RSS")


@only_on("forky")
def test_further_namespaces(node):
    node.policy("Scope=job")
    node.preserve("/var/jobs")
    slurm.reconfigure(node, {
        "namespace.yaml": "defaults:\n  auto_base_path: true\n  base_path: /var/jobs\n"
                          "  clone_ns_flags: [CLONE_NEWPID, CLONE_NEWUSER]\n",
        "slurm.conf": conf_with(node, "PrologFlags=Contain", "NamespaceType=namespace/linux")})
    slurm.end_jobs_first(node)
    job = allocate(node)
    shell = node.session("alice")
    expect_inside(shell.probe(), job)
    step = expect_private_directories(node, job, shell)
    links = "readlink /proc/self/ns/pid /proc/self/ns/user"
    expect.equal(shell.run(links), node.root(f"{step} {links}"), "the namespaces")
    assert not set(shell.run(links).split()) & set(node.root(links).split()), "they are the node's"
    expect_inside(node.session("alice", terminal=True).probe(), job)


@long
def test_a_step_daemon_that_fails(node):
    job = start(node)
    socket = f"/var/lib/slurm/gpu001/gpu001_{job.id}.4294967292"
    cgroup = f"/sys/fs/cgroup{job_cgroup(job)}/step_extern/slurm"
    daemon = node.root(f"cat {cgroup}/cgroup.procs").strip()
    node.defer(f"kill -CONT {daemon}; pkill -f '^systemd-socket-activate'; "
               f"[ ! -e {socket}.real ] || mv {socket}.real {socket}")

    node.root(f"kill -STOP {daemon}")
    expect_beside(node, job, "did not answer in time")
    node.root(f"kill -CONT {daemon}; mv {socket} {socket}.real")
    expect_beside(node, job, "no extern step")

    def listen(prefix, script):
        node.write(f"{SCRATCH}/daemon", f"#!/bin/bash\n{script}\nsleep 60\n", "755")
        node.root(f"pkill -f '^systemd-socket-activate'; rm -f {SCRATCH}/socket; "
                  f"(echo $BASHPID >{cgroup}/cgroup.procs; exec {prefix} systemd-socket-activate "
                  f"--inetd -a -l {SCRATCH}/socket {SCRATCH}/daemon) &>/dev/null & "
                  f"await 10 '[ -S {SCRATCH}/socket ]'; ln -sf {SCRATCH}/socket {socket}")

    # Version 24.11, alice's uid, no X11 and no namespace; then "adopted" and "running".
    described = r"printf '\0\52\0\0\351\3\0\0'; head -c 12 /dev/zero"
    adopted = r"printf '\0\0\0\0\2\0\0\0'"
    listen("as-user alice", f"{described}; {adopted}")
    expect_beside(node, job, "uid 1001, and not root")
    listen("", "yes")
    expect_beside(node, job, "do not understand")
    listen("", f"{described}; {adopted}")
    expect_beside(node, job, "did not move the login")
    listen("", described)
    node.root(f"kill -STOP {daemon}")  # its timers would pass for the stand-in's work
    expect.contains(node.refused("alice"), "did not answer in time")

    node.root(f"kill -CONT {daemon}; pkill -f '^systemd-socket-activate'; "
              f"mv {socket}.real {socket}")
    expect_inside(node.probe("alice"), job)


@long
def test_a_step_daemon_that_dies_leaves_no_login(node):
    job = start(node)
    shell = node.session("alice")
    holder = shell.hold("/dev/nvidia2", "-s")
    node.root(f"kill -KILL $(cat /sys/fs/cgroup{job_cgroup(job)}/step_extern/slurm/cgroup.procs)")
    job.cancel()
    expect.equal(node.alive(holder), set(), "holders that are left")


@long
def test_where_slurm_does_not_confine(node):
    slurm.reconfigure(node, {"cgroup.conf": "ConstrainCores=yes\n"})
    start(node)
    expect.contains(node.probe("alice").expect(TESLA).cgroup, "/user-1001.slice/")
    expect.contains(node.events(event="admit")[-1]["MESSAGE"], "ConstrainDevices=no")
    expect.contains(node.root("gres check"), "Scope=job leaves every login in a scope")


@long
def test_racing_the_jobs_end(node):
    admitted = 0
    for delay in (1, 2, 3, 4, 6):
        job = start(node)
        expect_inside(node.probe("alice"), job)

        def act(number):
            time.sleep(number * 0.7 if number else delay)
            if number:
                return node.try_login("alice", "probe; hold -s /dev/nvidia2").out
            return job.cancel() or ""

        for view in View.all_in("".join(together(act, range(6)))):
            assert view.gres <= TESLA, view
            admitted += 1
        node.wait_until("! pgrep -u alice 'hold|sshd' && ! ls /run/gres/users/1001/grant.*", 20)
    assert 0 < admitted < 25, f"{admitted} of 25 logins got in, so none raced"


@long
def test_a_login_from_another_node_of_a_job(node):
    node.policy("Scope=job")
    slurm.start_second_node(node)
    jobs = slurm.submit_all(node, *[("alice", "--partition=both --nodes=2 --mem=100M")] * 2)
    node.root(f"install -o alice -m 600 /opt/node/key {SCRATCH}/key")
    # Both nodes share this machine, so gpu001's slurmd answers for gpu002's address.
    for job in jobs:
        expect_inside(View.of(node.root(
            f"as-user alice srun --jobid={job.id} --overlap -N1 -n1 -w gpu001 "
            f"ssh -i {SCRATCH}/key -b gpu002 gpu001 probe")), job)
    expect.equal(node.events(event="admit")[0]["GRES_REASON"], "the login comes from it")
    expect_inside(View.of(node.root("ssh -b gpu002 alice@gpu001 probe")), jobs[1])
