"""A submitted run has what the same command has under gres run, for as long as it runs."""

import shlex

from harness import expect, long
from harness.layout import SCRATCH

from ._leases import await_no_lease, gres, leases, reserve, submit

MODE = "none"
RUNTIME = "/run/user/1001"
GO = f"await 200 '[ -e {SCRATCH}/go ]'"

DESCRIBE = r"""#!/bin/bash
grep -E '^(Umask|Gid|Groups|Sig(Blk|Ign)|Cap|NoNewPrivs|THP)' /proc/self/status
cat /proc/self/{limits,oom_score_adj,personality,timerslack_ns}
head -1 /proc/self/numa_maps | cut -d' ' -f2
echo "nice $(nice), $(ionice), $(chrt -p $$ | grep -o 'SCHED_.*'), $(pwd)"
tr '\0' '\n' </proc/$$/environ | grep -a ^ODD | cat -v
"""

# Sets what no common tool does, and executes its arguments.
ODDITIES = r"""#!/usr/bin/python3
import ctypes, os, signal, sys
libc = ctypes.CDLL(None)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGRTMAX])
libc.prctl(29, 70000, 0, 0, 0)  # the timer slack
libc.prctl(41, 1, 0, 0, 0)  # no huge pages
libc.syscall(238, 3, ctypes.byref(ctypes.c_ulong(3)), 64)  # interleave over both NUMA nodes
def vector(words):
    return (ctypes.c_char_p * (len(words) + 1))(*words, None)
variables = [b"%s=%s" % pair for pair in os.environb.items()]
libc.execvpe(sys.argv[1].encode(), vector([word.encode() for word in sys.argv[1:]]),
             vector(variables + [b"ODD=1", b"ODD=2", b"ODD", b"ODD.x=\xff"]))
"""

# Submits the longest command that execve() takes, and prints how many bytes its words have.
LONGEST = r"""#!/usr/bin/python3
import errno, subprocess, sys
def submit(size, request):
    words = [b"\xff" * 131071] * (size // 131071) + [b"\xfe" * (size % 131071)]
    words += [b"", b"\x01"] * int(sys.argv[1])
    subprocess.run(["gres", "submit", request, "sh", "-c", 'printf %s "$@" | wc -c', "sh", *words],
                   check=True, stdout=subprocess.DEVNULL)
    return sum(map(len, words))
low, high = 0, 7 << 20
while high - low > 1:
    middle = (low + high) // 2
    try:
        submit(middle, "-hh")
        low = middle
    except OSError as error:
        assert error.errno == errno.E2BIG
        high = middle
print(submit(low, "-G1"))
"""


def output(node, run=""):
    return node.root(f"as-user alice gres wait {run} && as-user alice gres logs {run}")


def await_logout(node):
    """Until logind has nothing but the sessions of leases, and has had time to clear up."""
    node.wait_until("! loginctl show-session -p Service $(loginctl show-user alice -P Sessions) "
                    "| grep -q sshd")
    node.login("bob", "true")
    node.wait_until("[ ! -e /run/user/1002 ]")


def hasten_logind(node):
    node.defer("systemctl restart systemd-logind")
    node.write("/etc/systemd/logind.conf.d/haste.conf", "[Login]\nUserStopDelaySec=2\n")
    node.root("systemctl restart systemd-logind")


def test_both_ways_give_the_same_process(node):
    node.write(f"{SCRATCH}/describe", DESCRIBE, "755")
    node.write(f"{SCRATCH}/oddities", ODDITIES, "755")
    node.root(f"mkdir {SCRATCH}/real; ln -s real {SCRATCH}/link")
    prefix = (f"cd {SCRATCH}/link; umask 027; ulimit -i 999 -q 9999 -x 99; trap '' HUP; "
              "nice -n 7 ionice -c2 -n6 chrt -b 0 choom -n 300 -- setarch -R "
              "setpriv --reuid alice --regid video --groups students,$(id -G alice | tr ' ' ,) "
              "--no-new-privs "
              f"--bounding-set -net_raw --reset-env env PWD=$PWD {SCRATCH}/oddities")
    direct = node.root(f"{prefix} gres run -G1 {SCRATCH}/describe")
    expect.contains(direct, f"nice 7, best-effort: prio 6, SCHED_BATCH, {SCRATCH}/link\n",
                    "interleave:0-1", "\n70000\n", "ODD=1\nODD=2\nODD\nODD.x=M-^?")
    node.root(f"{prefix} gres submit -G1 {SCRATCH}/describe")
    expect.equal(output(node), direct, "the submitted run")


def test_a_group_that_was_lost_is_not_regained(node):
    node.defer("groupdel kept; groupdel left; ! getent group deleted || groupdel deleted")
    node.root("groupadd -U alice kept; groupadd -U alice left; groupadd deleted")
    held = reserve(node, "bob", "-G tesla:1")
    ask = "gres submit -G tesla:1 id -Gn"
    runs = [node.root(command).strip() for command in (
        f"as-user alice sg kept '{ask}'", f"as-user alice sg left '{ask}'",
        f"cd /; setpriv --reuid alice --regid deleted --init-groups --reset-env {ask}")]
    node.root(f"gpasswd -d alice left; groupdel deleted; gres release {held}")
    usual = set(node.root("id -Gn alice").split())
    for run, primary in zip(runs, ["kept", "alice", "alice"]):
        groups = output(node, run).split()
        expect.equal((groups[0], set(groups)), (primary, usual), "the groups")


def test_the_runtime_directory_lasts_as_long_as_the_lease(node):
    hasten_logind(node)
    node.write(f"{SCRATCH}/work", f"#!/bin/sh\necho $1 | tee $XDG_RUNTIME_DIR/$1\n"
               f"{GO}; cat $XDG_RUNTIME_DIR/$1; systemctl --user is-active -- -.slice",
               "755")
    log = f"{SCRATCH}/log"
    for name, command in (("run", f"nohup gres run -G1 {SCRATCH}/work run >{log} 2>&1 &"),
                          ("submit", f"gres submit -G1 -o {log} {SCRATCH}/work submit;")):
        node.login("alice", f"{command} await 40 'grep -q {name} {log}'")
        await_logout(node)
        node.root(f"touch {SCRATCH}/go")
        await_no_lease(node)
        expect.equal(node.root(f"cat {log}; rm {log} {SCRATCH}/go").split(),
                     [name, name, "active"], "what the command found")
        node.wait_until(f"[ ! -e {RUNTIME} ]")


def submit_to_wait(node):
    held = reserve(node, "bob", "-G tesla:1")
    node.login("alice", "gres submit -G tesla:1 sh -c "
                        "'stat -c %U:%n $XDG_RUNTIME_DIR; systemctl --user is-active -- -.slice'")
    return held


def expect_runtime_directory(node, held):
    node.wait_until(f"[ ! -e {RUNTIME} ]")
    node.root(f"gres release {held}")
    expect.equal(output(node).split(), [f"alice:{RUNTIME}", "active"], "what the run found")
    expect.equal(node.journal("-u 'gres-session-*' -p warning"), [], "the warnings")
    node.wait_until(f"[ ! -e {RUNTIME} ]")
    expect.equal(node.root("ls /var/lib/systemd/linger || true"), "", "the users who linger")


@long
def test_a_run_that_starts_after_the_logout_has_a_runtime_directory(node):
    expect_runtime_directory(node, submit_to_wait(node))


@long
def test_a_run_that_starts_after_a_reboot_has_a_runtime_directory(node):
    held = submit_to_wait(node)
    node.reboot()
    node.wait_until(f"gres status | grep -q {held}")
    expect_runtime_directory(node, held)


def test_the_log_keeps_all_in_order(node):
    # systemd also signals a child that is forked while it goes through the cgroup.
    leftover = ("trap 'trap \"\" TERM; sleep 1; echo 6 >/dev/stderr' TERM; "
                f"sleep 99 & touch {SCRATCH}/go; wait")
    run = submit(node, "alice", "-G1",
                 "echo 1; echo 2 >/dev/stderr; echo 3 >/dev/stdout; echo 4 | tee /dev/fd/2; "
                 f"sh -c {shlex.quote(leftover)} & {GO}; echo 5")
    expect.equal(output(node, run).split(), list("1234456"), "the log")


def test_a_full_disk_loses_only_output(node):
    node.defer(f"umount -l {SCRATCH}/small")
    node.root(f"mkdir {SCRATCH}/small; mount -t tmpfs -o size=64k none {SCRATCH}/small")
    run = submit(node, "alice", f"-G1 -o {SCRATCH}/small/log", "seq 200000 && exit 7")
    expect.equal(gres(node, "alice", f"wait {run}").status, 7, "the status")
    expect.equal(node.root(f"stat -c %s {SCRATCH}/small/log"), "65536\n", "the log's size")


def test_a_process_outside_that_has_the_output_does_not_keep_the_lease(node):
    node.policy("KillGrace=5m")
    submit(node, "alice", "-G1", f"echo $$ >{SCRATCH}/pid; {GO}")
    node.wait_until(f"[ -s {SCRATCH}/pid ]")
    node.root(f"exec 3>/proc/$(cat {SCRATCH}/pid)/fd/1; touch {SCRATCH}/go; "
              "timeout 30 as-user alice gres wait")


def expect_longest_command(node, stack, pairs):
    node.write(f"{SCRATCH}/longest", LONGEST, "755")
    size = node.root(f"ulimit -Ss {stack}; as-user alice {SCRATCH}/longest {pairs}", seconds=400)
    expect.equal(output(node), size, "the bytes that the command got")


def test_the_longest_command(node):
    expect_longest_command(node, 2048, 10000)


@long
def test_the_longest_command_that_linux_can_take(node):
    """Linux takes 6 MiB under any limit of the stack, the lease's variables included."""
    for pairs in (0, 300000):
        expect_longest_command(node, 24 * 1024 - 64, pairs)


@long
def test_an_account_that_pam_calls_expired_holds_its_runs(node):
    """pam_debug answers for alice as pam_sss does. bob is only barred from cron."""
    rules = node.root("cat /etc/pam.d/cron")
    node.write("/etc/security/access.conf", "-:bob:cron\n")
    node.write("/etc/pam.d/cron", "account [success=1 default=ignore] pam_succeed_if.so quiet "
               "user != alice\naccount requisite pam_debug.so acct=acct_expired\n"
               f"account required pam_access.so\n{rules}")
    run = submit(node, "alice", "-G1", f"touch {SCRATCH}/ran")
    expect.equal(gres(node, "bob", f"wait {submit(node, 'bob', '-G1', 'true')}").status, 0)
    node.wait_until("gres status | grep -q 'account of alice has expired'")
    node.root(f"[ ! -e {SCRATCH}/ran ] && sed -i 1,2d /etc/pam.d/cron")
    expect.equal(gres(node, "alice", f"wait {run}").status, 0, "once the account is back")


@long
def test_needrestart_ends_no_run(node):
    # The node's GPUs would not survive a restart of their stand-in driver.
    node.write("/etc/needrestart/conf.d/node.conf", "$nrconf{override_rc}{qr(^fake-gres)} = 0;\n")
    program = "/usr/local/bin/outdated"
    node.defer(f"systemctl stop outdated; rm -f {program}")
    node.root(f"cp /usr/bin/sleep {program}; systemd-run -u outdated {program} 999")
    run = node.login("alice", f"nohup gres run -G1 {program} 999 >/dev/null 2>&1 & "
                              f"gres submit -G1 sh -c '{program} 999; exit 7'").strip()
    node.wait_until("[ $(pgrep -cx outdated) = 3 ]")
    units = f"outdated gresd gres-submit-{run} gres-session-{run}"

    def main_pids():
        return node.root(f"systemctl show -P MainPID {units}").split()

    before, held = main_pids(), set(leases(node))
    node.root(f"for file in {program} /usr/bin/gres /usr/sbin/gresd; do "
              "cp -p $file $file.new; mv $file.new $file; done; needrestart -l -r a", seconds=300)
    expect.equal([old == new for old, new in zip(before, main_pids())], [False, False, True, True],
                 f"which of {units} are as before")
    expect.equal((set(leases(node)), node.root("pgrep -cu alice -x outdated")), (held, "2\n"))
    node.root("pkill -u alice -x outdated")
    expect.equal(gres(node, "alice", f"wait {run}").status, 7)
