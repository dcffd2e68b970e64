"""Measures speed and memory on the virtual node, as ratios. docs/figures.md has the method.

Usage: bench.py [login|launcher|grants|slices|leases]...
"""

import os
import random
import statistics
import sys

from harness import slurm
from harness.lifecycle import clean_node

ROUNDS = int(os.environ.get("ROUNDS", 31))
LEASES = int(os.environ.get("LEASES", 10000))
GRESD_STATUS = "/proc/$(systemctl show -P MainPID gresd)/status"


def report(what, value, target=None, detail="", unit=""):
    verdict = "" if target is None else f"{'ok' if value <= target else 'MISSED'} (at most {target})"
    print(f"{what:<58}{value:7.2f}{unit:<5}{verdict:<23}{detail}", flush=True)


def compare(what, ours, theirs, target=None):
    report(what, ours / theirs, target, f"{ours:.0f} / {theirs:.0f} ms")


def interleave(node, commands, rounds=ROUNDS):
    """Runs each stopwatch command in turn. Returns the medians of milliseconds and of KiB."""
    samples = {name: [] for name in commands}
    chance = random.Random(1)
    for _ in range(rounds + 1):  # the first round only warms up
        for name in chance.sample(list(commands), len(commands)):
            samples[name].append([*map(int, node.root(commands[name]).split()), 0])
            node.machine.await_idle()
    return [{name: statistics.median(row[column] for row in rows[1:]) / scale
             for name, rows in samples.items()} for column, scale in [(0, 1000), (1, 1)]]


def stack(node, name, session="pam_permit.so", account="pam_permit.so"):
    """Writes a PAM service, and returns the command that times a login of alice's through it."""
    node.write("/etc/pam.bench/other", "")
    # Every stack loads pam_permit, as the one that is subtracted does.
    node.write(f"/etc/pam.bench/{name}",
               f"auth required pam_permit.so\naccount required {account}\nsession required {session}\n")
    # logind makes no session for a process that is in one, as ours is.
    return ("mkdir -p /sys/fs/cgroup/bench; echo $$ >/sys/fs/cgroup/bench/cgroup.procs; "
            f"echo 4294967295 >/proc/self/loginuid; stopwatch --pam {name} alice")


def our_stack(node, name, options=""):
    module = f"pam_gres.so services={name} {options}"
    return stack(node, name, module, module)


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


def gresd_mib(node, field):
    return int(node.root(f"grep {field} {GRESD_STATUS}").split()[1]) / 1024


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


if __name__ == "__main__":
    for part in sys.argv[1:] or ["login", "launcher", "grants", "slices", "leases"]:
        globals()[f"bench_{part}"]()
