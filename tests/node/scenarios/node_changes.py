"""The clock, the CPUs and the accounts change under live leases."""

import json

from harness import expect, long
from harness.layout import GPUS, SOCKETS, TESLA

from ._common import QUICK_KILL
from ._leases import await_no_lease, leases, reserve, run

MODE = "none"


def step_clock(node, hours):
    node.root(f"date -s '{hours} hours' && systemctl kill --kill-who=main --signal=HUP gresd")


def test_the_clock_steps(node):
    node.policy(QUICK_KILL)
    epoch = "$(($(date +%s) - $(cut -d. -f1 /proc/uptime)))"
    booted = node.root(f"echo {epoch}").strip()
    node.defer(f"date -s @$(({booted} + $(cut -d. -f1 /proc/uptime)))")
    since = node.root("date '+%F %T'").strip()
    long_one = reserve(node, "dave", "-G tesla:1 -t 90m")

    step_clock(node, "+2")
    short_one = reserve(node, "bob", "-G a100:1 -t 8s")
    step_clock(node, "-2")
    await_no_lease(node, short_one)
    expect.equal(node.events(event="end", user="bob")[0]["GRES_REASON"], "its time is up")

    step_clock(node, "+2")
    assert 5200 < leases(node)[long_one]["time_left"] <= 5400, leases(node)
    run(node, "dave", f"-j {long_one}").expect(TESLA)
    node.root(f"gres release {long_one}")
    report = json.loads(node.root(f"as-user dave gres report --json --since '{since}'"))
    billed, = [row["gpu_hours"] for row in report["usage"] if row["type"] == "tesla"]
    assert 0 < billed < 0.1, report


@long
def test_a_leases_cpus_go_offline(node):
    lease = reserve(node, "alice", "-G tesla:1 -c 2")
    shell = node.session("alice")
    shell.probe().expect(TESLA, {4, 5})
    switches = "/sys/devices/system/cpu/cpu[45]/online"
    node.defer(f"echo 1 | tee {switches}; await 20 '! grep -q Offline /run/gres/inventory'")
    node.root(f"echo 0 | tee {switches}")

    expect.eventually(lambda: leases(node)[lease]["cpus"] == "6-7", "it gets other CPUs", 20)
    node.probe("alice").expect(TESLA, {6, 7})
    shell.probe().expect(TESLA, {6, 7})
    run(node, "bob", "-I -G a100:2 -c 4").expect(GPUS[0] | GPUS[1], SOCKETS[0])
    report = json.loads(node.root("gres check --json"))
    expect.equal([(finding["code"], finding["cause"]) for finding in report["findings"]
                  if finding["severity"] != "note"],
                 [("cpus-offline", "CPUs 4-5 are offline, so logins and leases get others")])


def test_a_uid_is_given_out_again(node):
    node.defer("userdel -f leaver; userdel -f comer; systemctl start gresd; true")
    node.root("useradd -u 1009 leaver")
    reserve(node, "leaver", "-G tesla:1")
    kept = reserve(node, "alice", "-G a100:1")
    node.root("systemctl stop gresd; userdel leaver; useradd -u 1009 comer")

    expect.contains(node.try_root("as-user comer gres run probe").err, "you have no reservation")
    expect.eventually(lambda: set(leases(node)) == {kept}, "the lease ends")
    expect.equal(node.events(event="end")[0]["GRES_REASON"], "its user was deleted")

    lease = reserve(node, "comer", "-G tesla:1")
    run(node, "comer", f"-j {lease}").expect(TESLA)
    # A gap in /etc/passwd counts only once it has lasted.
    node.root("userdel -f comer; sleep 2")
    expect.equal(set(leases(node)), {kept, lease}, "the leases")
    node.root("touch -d '1 minute ago' /etc/passwd")
    await_no_lease(node, lease)


@long
def test_a_user_who_has_gone_is_forgotten(node):
    records = "/run/gres/users/1004"
    drop_ins = "/run/systemd/system.control/user-1004.slice.d"
    node.probe("dave").expect(set())
    node.root(f"ls {drop_ins}/50-DeviceAllow.conf && systemctl stop user-1004.slice && "
              "systemctl reset-failed")

    # Each look of gresd's may first tidy the records, which dates them anew.
    node.wait_until(f"touch -c -d '3 minutes ago' {records}; "
                    "systemctl kill --kill-who=main --signal=HUP gresd; sleep 3; "
                    f"[ ! -e {records} ] && [ ! -e {drop_ins} ]")
    reserve(node, "dave", "-G tesla:1")
    node.probe("dave").expect(TESLA)


@long
def test_exempt_only_from_inside(node):
    node.policy("Match User=alice From=10.0.2.0/24 Exempt=no", "Match User=alice Exempt=yes",
                "Match User=bob Exempt=yes")
    node.probe("alice").expect(set())
    node.probe("bob").expect_unconfined()
