"""How the benchmark times commands on the node, and reports a ratio."""

import os
import random
import statistics

ROUNDS = int(os.environ.get("ROUNDS", 31))
GRESD_STATUS = "/proc/$(systemctl show -P MainPID gresd)/status"


def report(what, value, target=None, detail="", unit=""):
    verdict = ""
    if target is not None:
        verdict = f"{'ok' if value <= target else 'MISSED'} (at most {target})"
    print(f"{what:<62}{value:7.2f}{unit:<7}{verdict:<23}{detail}", flush=True)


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
    node.write(f"/etc/pam.bench/{name}", "auth required pam_permit.so\n"
               f"account required {account}\nsession required {session}\n")
    # logind makes no session for a process that is in one, as ours is.
    return ("mkdir -p /sys/fs/cgroup/bench; echo $$ >/sys/fs/cgroup/bench/cgroup.procs; "
            f"echo 4294967295 >/proc/self/loginuid; stopwatch --pam {name} alice")


def our_stack(node, name, options=""):
    module = f"pam_gres.so services={name} {options}"
    return stack(node, name, module, module)


def gresd_mib(node, field):
    return int(node.root(f"grep {field} {GRESD_STATUS}").split()[1]) / 1024
