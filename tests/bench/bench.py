"""Measures speed and memory on the virtual node, as ratios. docs/figures.md has the method.

Usage: bench.py [login|scopes|ssh|crowd|launcher|grants|slices|leases|queue|descriptors|upkeep|
                 controller|health|flood|backlog|history|shares|experiments|calendar]...
       SUITE=containers bench.py docker
"""

import os
import statistics
import sys
import time

from bookings import bench_calendar  # noqa: F401
from experiments import bench_experiments  # noqa: F401
from measure import ROUNDS, compare, gresd_mib, interleave, our_stack, report, stack
from page import bench_page  # noqa: F401
from shares import bench_shares  # noqa: F401
from store import bench_backlog, bench_history  # noqa: F401

from harness import slurm
from harness.lifecycle import clean_node
from scenarios import _crowd, _docker

LEASES = int(os.environ.get("LEASES", 10000))
MINUTES = int(os.environ.get("MINUTES", 60))


def limits_of(node, view):
    """The device entries, CPUs and memory that systemd has for a probed scope."""
    shown = node.root(f"systemctl show -p DeviceAllow -p AllowedCPUs -p MemoryMax {view.unit}")
    values = [line.split("=", 1) for line in shown.splitlines()]
    devices = [value.split()[0] for key, value in values if key == "DeviceAllow"]
    return devices, dict(values)["AllowedCPUs"].replace(" ", ","), dict(values)["MemoryMax"]


def bench_login():
    with clean_node("slurm") as node:
        job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
        devices, cpus, memory = limits_of(node, node.session("alice").probe().expect_like(job))
        limits = f"1001 {cpus} {memory} {' '.join(devices)}"
        hook = ("SLURM_JOB_ID=999999 SLURM_JOB_UID=1002 SLURM_JOB_USER=bob SLURM_JOB_GPUS=0 "
                "SLURM_SCRIPT_CONTEXT=prolog_slurmd {} /etc/gres/slurm-hook && "
                "rm /run/gres/users/1002/grant.999999")
        nothing, ours = stack(node, "nothing"), our_stack(node, "ours")
        stack(node, "logind", "pam_systemd.so")
        logins = {"nothing": nothing, "ours": ours,
                  "logind": f"{nothing} logind", "logind ours": f"{ours} logind"}
        # The module and the bare call differ by less than one login does from the next.
        close, _ = interleave(node, {
            **logins,
            "bare": stack(node, "bare", f"/opt/node/pam_bare.so new {limits}"),
            "logind bare": stack(node, "limit", f"/opt/node/pam_bare.so limit {limits}") + " logind",
        }, 10 * ROUNDS)
        ms, kib = interleave(node, {
            **logins,
            "peer": stack(node, "peer", account="pam_slurm_adopt.so service=*"),
            "prolog": hook.format("stopwatch"),
            "scontrol": f"stopwatch scontrol show job {job.id}",
        })
        connections = node.root(hook.format("strace -f -e trace=connect,execve -o /dev/stdout"))

    peer = ms["peer"] - ms["nothing"]
    for how, base, prefix in [("without", "nothing", ""), ("with", "logind", "logind ")]:
        compare(f"module / bare call, {how} logind",
                close[f"{prefix}ours"] - close[base], close[f"{prefix}bare"] - close[base], 1.2)
        compare(f"module / pam_slurm_adopt, {how} logind", ms[f"{prefix}ours"] - ms[base], peer)
    compare("prolog hook / scontrol show job", ms["prolog"], ms["scontrol"], 0.5)
    report("controller calls of the prolog hook", connections.count("AF_INET"), 0)
    report("memory that the module adds", (kib["ours"] - kib["nothing"]) / 1024, 2, unit=" MiB")


def bench_scopes():
    """Each scope against the peer, with another login of the user's open and with none."""
    with clean_node("slurm") as node:
        slurm.submit(node, "alice", "--gres=gpu:tesla:1")
        stack(node, "logind", "pam_systemd.so")
        plain = {"nothing": stack(node, "nothing"), "ours": our_stack(node, "ours")}
        with_logind = {f"logind {name}": f"{plain[name]} logind" for name in plain}
        peer = {"peer": stack(node, "peer", account="pam_slurm_adopt.so service=*")}
        for company in ("alone", "beside a login"):
            if company != "alone":
                node.policy()
                node.session("alice").probe()
            for scope, target in [("auto", 1.5), ("job", 0.8)]:
                node.policy(f"Scope={scope}")
                # logind's session would keep the user's slice and manager for the others.
                for how, prefix, logins in [("without", "", plain), ("with", "logind ", with_logind)]:
                    ms, _ = interleave(node, {**logins, **peer, "nothing": plain["nothing"]})
                    message = node.events(event="admit", service="ours")[-1]["MESSAGE"]
                    assert ("; in the job" in message) == (scope == "job"), message
                    compare(f"Scope={scope} / pam_slurm_adopt, {how} logind, {company}",
                            ms[prefix + "ours"] - ms[prefix + "nothing"],
                            ms["peer"] - ms["nothing"], target)


def sshd_stacks(node):
    """By name, the PAM file and the policy. The peer's manual demands a stack without pam_systemd."""
    node.preserve("/etc/pam.d/sshd")
    full = node.root("cat /etc/pam.d/sshd")
    sessions = node.root("grep -v pam_systemd /etc/pam.d/common-session")
    ours = full.replace("@include common-session", sessions)
    peer = ours.partition("# BEGIN pam_gres")[0]
    assert "pam_gres" not in peer and "pam_unix" in peer, peer
    return {"Scope=auto": (ours, ""), "Scope=job": (ours, "Scope=job"),
            "Scope=auto with logind": (full, ""),
            "peer": (f"account sufficient pam_succeed_if.so quiet uid = 0\n{peer}"
                     "account required pam_slurm_adopt.so\n", "")}


def time_logins(node, what, command, rounds, targets):
    """Times the command as a job's first and as a later one, with each stack in turn."""
    samples = {}
    stacks = sshd_stacks(node)
    for name in [*stacks] * rounds:
        node.write("/etc/pam.d/sshd", stacks[name][0])
        node.policy(stacks[name][1])
        job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=1G")
        for which in targets:
            node.machine.await_idle()
            samples.setdefault((name, which), []).append(int(node.root(command, seconds=900)) / 1000)
        job.cancel()
    for which, target in targets.items():
        for name in [*stacks][:-1]:
            compare(f"{which} {what}, {name} / peer", statistics.median(samples[name, which]),
                    statistics.median(samples["peer", which]), None if "logind" in name else target)


def bench_ssh():
    with clean_node("slurm") as node:
        time_logins(node, "ssh", "stopwatch ssh alice@gpu001 true", ROUNDS // 4 + 1,
                    {"first": 1.1, "later": None})


def bench_crowd():
    logins = f"seq {_crowd.CROWD} | xargs -P0 -I% ssh alice@gpu001 true"
    with clean_node("slurm") as node:
        _crowd.with_accounting(node)
        time_logins(node, f"{_crowd.CROWD} logins", f"stopwatch sh -c '{logins}'", ROUNDS // 12 + 1,
                    {"first": 1.0})


def bench_launcher():
    """Leases and srun exclude each other on one node, so the two take turns in blocks."""
    ours, bare, srun = [], [], []
    for _ in range(2):
        with clean_node("slurm") as node:
            command = "as-user alice stopwatch srun --gres=gpu:1 true"
            srun.append(interleave(node, {"srun": command}, ROUNDS // 4 + 1)[0]["srun"])
        with clean_node("none") as node:
            node.session("alice").probe()
            devices, cpus, _ = limits_of(node, node.session("alice", "gres shell -G1").probe())
            node.root("as-user alice gres release")
            allowed = " ".join(f"-p 'DeviceAllow={device} rwm'" for device in devices)
            ms, _ = interleave(node, {
                "ours": "as-user alice stopwatch gres run -G1 -- true",
                "bare": f"stopwatch systemd-run -q --scope --slice=user-1001 -p DevicePolicy=strict "
                        f"{allowed} -p AllowedCPUs={cpus} true",
            }, ROUNDS // 2 + 1)
            ours.append(ms["ours"])
            bare.append(ms["bare"])
    compare("gres run / srun", statistics.mean(ours), statistics.mean(srun), 0.2)
    compare("gres run / systemd-run --scope", statistics.mean(ours), statistics.mean(bare), 1.5)


def add_grants(node, model, state):
    """Copies a lease's record 1,000 times, for 50 users who do not exist."""
    node.root(f"record=$(<{model}); for uid in $(seq 2001 2050); do mkdir {state}/users/$uid; "
              f"for n in {{10..29}}; do copy=${{record/Id=L*Uid=1001/Id=L$uid$n Uid=$uid}}; "
              f'echo "$copy" >{state}/users/$uid/grant.L$uid$n; done; done')


def bench_grants():
    with clean_node("none") as node:
        lease = node.root("as-user alice gres reserve -G1").strip()
        model = f"/run/gres/users/1001/grant.{lease}"
        node.session("alice").probe()
        node.defer("rm -rf /run/gres-few /run/gres-many /run/gres/users/20??")
        node.root("cp -a /run/gres /run/gres-few; cp -a /run/gres /run/gres-many")
        add_grants(node, model, "/run/gres-many")
        ms, _ = interleave(node, {name: our_stack(node, name, options=f"state=/run/gres-{name}")
                                  for name in ["few", "many"]})
        compare("login with 1,000 grants of others / with none", ms["many"], ms["few"], 1.1)

        add_grants(node, model, "/run/gres")
        node.root("systemctl restart gresd; sleep 20; churn 1 tape")
        assert len(node.status()["grants"]) == 1001
        peak = int(node.root("cat /sys/fs/cgroup/system.slice/gresd.service/memory.peak"))
        report("gresd with 1,000 grants", gresd_mib(node, "VmHWM"), 16, unit=" MiB")
        report("the same, the peak of its unit with all workers", peak / 2**20, unit=" MiB")


def slices_conf(gpus):
    cap = "/dev/nvidia-caps/nvidia-cap"
    return "".join(f"Name=gpu Type=1g MultipleFiles=/dev/nvidia{10 + n // 7},{cap}{1000 + 2 * n},"
                   f"{cap}{1001 + 2 * n} Cores={2 * (n % 2)}-{2 * (n % 2) + 1}\n"
                   for n in range(7 * gpus))


def bench_slices():
    samples = {8: [], 80: []}
    with clean_node("none") as node:
        node.defer("rm -f /dev/nvidia[1-8][0-9] /dev/nvidia-caps/nvidia-cap[12]???")
        node.root("major=$(stat -c %Hr /dev/nvidia-caps/nvidia-cap21); "
                  "for n in {10..89}; do mknod -m 666 /dev/nvidia$n c 195 $n; done; "
                  "for n in {1000..2119}; do mknod -m 666 /dev/nvidia-caps/nvidia-cap$n c $major $n; done",
                  seconds=600)
        commands = {"login": our_stack(node, "ours"),
                    "lease": "as-user bob stopwatch gres run -G1 -- true"}
        for gpus in [8, 80, 8, 80]:
            node.write("/etc/gres/gres.conf", slices_conf(gpus))
            node.wait_until(f"[ $(grep -c ^Gres /run/gres/inventory) = {7 * gpus} ]", 120)
            node.root("as-user alice gres reserve -G1")
            node.session("alice").probe()
            samples[gpus].append(interleave(node, commands, ROUNDS // 4 + 1)[0])
            node.root("as-user alice gres release")
    for name in commands:
        large, small = (statistics.mean(ms[name] for ms in samples[gpus]) for gpus in [80, 8])
        compare(f"{name} with 560 slices / with 56", large, small, 10)


def bench_leases():
    with clean_node("none") as node:
        node.root("churn 100 tape", seconds=600)
        before = gresd_mib(node, "VmRSS")
        node.root(f"for _ in 1 2; do churn {LEASES // 2} tape & done; wait -n && wait -n", seconds=LEASES)
        after = gresd_mib(node, "VmRSS")
    report(f"gresd after {LEASES:,} leases / before", after / before, 1.05, f"{after:.1f} / {before:.1f} MiB")


def bench_descriptors():
    samples = {"quiet": [], "hoarded": []}
    lease = {"lease": "as-user bob stopwatch gres run -G1 -- true"}
    with clean_node("none") as node:
        shell = node.session("alice")
        shell.probe()
        for _ in range(2):
            samples["quiet"].append(interleave(node, lease, ROUNDS // 2 + 1)[0]["lease"])
            hoarder = int(shell.run("hoard 200000"))
            samples["hoarded"].append(interleave(node, lease, ROUNDS // 2 + 1)[0]["lease"])
            node.root(f"kill {hoarder}; await 30 '[ ! -e /proc/{hoarder} ]'")
    compare("lease beside 200,000 descriptors / on a quiet node",
            statistics.mean(samples["hoarded"]), statistics.mean(samples["quiet"]), 1.5)


def queue_runs(node, count, request="-G tesla:1"):
    """Returns their ids."""
    return node.root(f"for _ in $(seq {count}); do as-user alice gres submit {request} "
                     "-o /dev/null true || exit; done", seconds=3600).split()


def bench_queue():
    def free_gpu():
        command = {"run": "as-user bob stopwatch gres run -G a100:1 -- true"}
        return interleave(node, command, ROUNDS // 2 + 1)[0]["run"]

    def each_of_thirty(runs):
        """Lets the first of them through, and stops the queue again."""
        began = time.monotonic()
        node.root(f"gres resume gpu:2; as-user alice gres wait {runs[29]}", seconds=600)
        ms = (time.monotonic() - began) / 30 * 1000
        node.root("gres drain gpu:2 --reason=bench")
        return ms

    with clean_node("none") as node:
        node.defer("gres release --user alice --reason=bench; gres resume gpu:2")
        node.root("gres drain gpu:2 --reason=bench")
        node.session("bob").probe()
        empty, short = [free_gpu()], [each_of_thirty(queue_runs(node, 50))]
        node.root("as-user alice gres release --all")
        runs = queue_runs(node, 500)
        full = free_gpu()
        waiter = int(node.root("as-user carol gres run -G tesla:1 true >/dev/null 2>&1 & echo $!"))
        node.wait_until(f"grep -q poll /proc/{waiter}/wchan")
        switches = f"awk '/^voluntary/ {{ print $2 }}' /proc/{waiter}/status"
        before = int(node.root(f"sleep 3; {switches}"))
        node.root("for _ in {1..10}; do as-user bob gres run -G a100:1 true; sleep 1; done")
        wakings = int(node.root(switches)) - before
        long = each_of_thirty(runs)
        node.root(f"kill {waiter}; as-user alice gres release --all", seconds=600)
        empty.append(free_gpu())
        short.append(each_of_thirty(queue_runs(node, 50)))
    compare("gres run on a free GPU, 500 waiting / none", full, statistics.mean(empty), 1.5)
    compare("each run of a queue of 500 / of 50", long, statistics.mean(short), 1.5)
    report("wakings of a waiter during 10 other leases", wakings, 0)


def bench_flood():
    """bob's login and lease beside each of alice's floods, and beside the same load without gresd."""
    def measure():
        return interleave(node, commands, ROUNDS // 3 + 1)[0]

    def compare_both(what, flooded, quiet):
        for name in commands:
            compare(f"{name} beside {what}", flooded[name], quiet[name], 1.5)

    def beside_loops(command):
        node.root(f"for _ in {{1..8}}; do systemd-run -q --collect --slice=flood sh -c "
                  f"'while :; do as-user alice {command}; done >/dev/null 2>&1'; done")
        result = measure()
        node.root("systemctl stop flood.slice; gres release --user alice --reason=bench", seconds=600)
        return result

    with clean_node("none") as node:
        node.defer("systemctl stop flood.slice; gres release --user alice --reason=bench")
        node.policy("Match User=bob NoGrant=lease:gpu:a100:1")
        reserve = "as-user carol gres reserve -G tesla:1 -t 9d"
        node.root(reserve)
        for user in "alice", "bob":
            node.session(user, "exec gres run --fence bash").probe()
            node.root(f"gres release --user {user} --reason=bench")
        commands = {"login": our_stack(node, "ours").replace(" alice", " bob"),
                    "lease": "as-user bob stopwatch gres run -G a100:1 -- true"}
        quiet = measure()

        node.root("for n in {1..500}; do as-user alice gres submit -G tesla:1 -t ${n}m "
                  "--mem=$((n + 9))M -o /dev/null true || exit; done", seconds=3600)
        compare_both("500 unlike waiting runs / quiet", measure(), quiet)
        node.root("gres release --user alice --reason=bench", seconds=600)

        node.session("alice").run("for _ in {1..2000}; do sleep 9999 & done", seconds=1200)
        compare_both("2,000 processes / quiet", measure(), quiet)
        node.root("pkill -u alice -x sleep; await 300 '! pgrep -u alice -x sleep'", seconds=400)

        busy = beside_loops("gres --version")
        for command in "run -I -G tesla:1 true", "status", "submit -G tesla:1 -o /dev/null true":
            compare_both(f"8 loops of gres {command.split()[0]} / of gres --version",
                         beside_loops(f"gres {command}"), busy)


def upkeep_ms(node):
    """The median of the CPU time that gresd and its workers take for one full look at the node."""
    def used():
        return int(node.root("systemctl show -P CPUUsageNSec gresd")) / 1e6

    samples = []
    for _ in range(ROUNDS // 2 + 1):
        before = used()
        node.root("touch /etc/group; sleep 1")
        node.machine.await_idle()
        samples.append(used() - before)
    return statistics.median(samples)


def bench_upkeep():
    def come_and_go(first, last):
        """Each takes a lease, which sets a fence, and is then left alone for three minutes."""
        node.root(f"for uid in $(seq {first} {last}); do setpriv --reuid $uid --regid 100 "
                  "--clear-groups gres run --gres=tape:1 -- true || exit; done", seconds=7200)
        time.sleep(190)
        return upkeep_ms(node)

    with clean_node("none") as node:
        node.preserve("/etc/passwd")
        node.root("for uid in $(seq 20001 21000); do echo u$uid:x:$uid:100::/:/bin/sh; done >>/etc/passwd")
        node.session("alice").probe()
        few = come_and_go(20001, 20010)
        many = come_and_go(20011, 21000)
    compare("gresd's upkeep after 1,000 users / after 10", many, few, 1.2)


def controller_load(node, action):
    """The calls that the controller gets during the action, and the bytes that go in and out."""
    def traffic():
        shown = node.root("systemctl show -P IPIngressBytes -P IPEgressBytes slurmctld")
        return sum(map(int, shown.split()))

    calls, size = slurm.questions(node), traffic()
    action()
    size = traffic() - size
    return sum((slurm.questions(node) - calls).values()), size


def bench_controller():
    def report_load(what, action, most_calls=None):
        calls, size = controller_load(node, action)
        report(what, calls, most_calls, f"{size} bytes", " calls")

    def logins(name, user, count):
        node.root(f"for _ in $(seq {count}); do pam_login account /etc/pam.bench {name} {user} true; "
                  "done; true", seconds=600)

    with clean_node("slurm") as node:
        node.defer("systemctl set-property --runtime slurmctld IPAccounting=no")
        node.root("systemctl set-property --runtime slurmctld IPAccounting=yes")
        slurm.restart(node)
        node.root(f"for _ in $(seq 600); do as-user carol {slurm.SBATCH} --hold --wrap true; done",
                  seconds=1800)
        job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --time=1-0")
        node.machine.await_idle()
        our_stack(node, "ours")
        stack(node, "peer", account="pam_slurm_adopt.so service=*")
        for name, title in [("ours", "pam_gres"), ("peer", "pam_slurm_adopt")]:
            report_load(f"{title}: a job's first login", lambda: logins(name, "alice", 1), 0)
            report_load(f"{title}: 20 refused logins", lambda: logins(name, "bob", 20), 4)
        node.session("alice").probe().expect_like(job)
        report_load("pam_gres: 20 array tasks", lambda: _crowd.run_array(node, "alice", 20), 20)
        report_load(f"pam_gres: {MINUTES} minutes with a job and a login",
                    lambda: time.sleep(60 * MINUTES), 0)
        print("pam_slurm_adopt has no daemon, so between logins it asks nothing.")


def bench_health():
    check = {"check": "stopwatch gres check --quiet"}
    with clean_node("slurm") as node:
        slurm.submit(node, "alice", "--gres=gpu:tesla:1")
        node.session("alice").probe()
        up = interleave(node, check)[0]["check"]
        node.defer("systemctl start slurmctld")
        node.root("systemctl stop slurmctld")
        down = interleave(node, check)[0]["check"]
    compare("gres check --quiet, the controller down / up", down, up)
    report("gres check --quiet with the controller down", down / 1000, 2, unit=" s")


def bench_docker():
    with clean_node("none") as node:
        _docker.start(node)
        run = "stopwatch as-user alice docker {} run --rm tools true"
        ms, _ = interleave(node, {
            "proxy": run.format(""),
            "direct": run.format(f"-H {_docker.DIRECT}"),
        })
    compare("docker run --rm through the proxy / direct", ms["proxy"], ms["direct"], 1.1)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["login", "scopes", "ssh", "crowd", "launcher", "grants", "slices",
                                 "leases", "queue", "descriptors", "upkeep", "controller",
                                 "health", "flood", "backlog", "history", "shares", "experiments",
                                 "calendar", "page"]:
        globals()[f"bench_{part}"]()
