"""What gres and gresd may do, and what a caller cannot make them do."""

from harness import expect
from harness.layout import TESLA
from harness.view import View

from ._leases import Command, leases, refused, reserve, run

MODE = "none"

CAPABILITIES = {"chown": 0, "dac_override": 1, "kill": 5, "setgid": 6, "net_bind_service": 10,
                "net_admin": 12, "sys_ptrace": 19, "sys_admin": 21, "sys_resource": 24, "mknod": 27,
                "bpf": 39}


def capability_sets(status):
    fields = dict(line.split(":\t") for line in status.splitlines() if line.startswith("Cap"))
    return {name: int(mask, 16) for name, mask in fields.items()}


def test_capabilities(node):
    modes = node.root("dpkg -L pam-gres | xargs stat -c '%A %n'").splitlines()
    assert "-rwxr-xr-x /usr/bin/gres" in modes, modes
    expect.equal([line for line in modes if "s" in line.split()[0].lower()], [], "setuid files")
    expect.equal(node.root("getcap $(dpkg -L pam-gres)"), "", "file capabilities")

    kept = sum(1 << bit for bit in CAPABILITIES.values())
    gresd = capability_sets(node.root("cat /proc/$(systemctl show -P MainPID gresd)/status"))
    expect.equal(gresd, {"CapInh": 0, "CapPrm": kept, "CapEff": kept, "CapBnd": kept, "CapAmb": 0})

    gifted = "setpriv --reuid alice --regid alice --init-groups --inh-caps +kill --ambient-caps +kill"
    expect.equal(capability_sets(node.root(f"{gifted} cat /proc/self/status"))["CapAmb"], 1 << 5)
    sets = capability_sets(node.root(f"{gifted} gres run -G1 cat /proc/self/status"))
    expect.equal({sets[name] for name in ["CapInh", "CapPrm", "CapEff", "CapAmb"]}, {0})


def test_anothers_lease_is_out_of_reach(node):
    lease = reserve(node, "alice", "-G tesla:1 -t 1h")
    waiter = Command(node, "carol", "-G tesla:1").waits()
    ticket = node.status()["queue"][0]["id"]
    refused(node, "bob", f"run -j {lease} probe", 125, f"no lease {lease}")
    refused(node, "bob", f"use {lease}", 1, f"no lease {lease}")
    refused(node, "bob", f"extend {lease} 1h", 1, "alice's")
    refused(node, "bob", f"release {lease}", 1, "alice's")
    refused(node, "bob", f"release {ticket}", 1, "carol's")
    run(node, "alice", f"-j {lease}").expect(TESLA)

    node.root(f"gres release {ticket} && gres release {lease}")
    waiter.waits("released by root")
    expect.equal(leases(node), {})


def test_a_request_names_nobody_else(node):
    def call(user, fields, how=""):
        return node.try_root(f"as-user {user} raw_call {how} Lease 'Call Gres=gpu:tesla {fields}'")

    expect.contains(call("bob", "Kind=reservation User=alice").text, "only root")
    expect.contains(call("bob", "Kind=login").text, "only root")
    expect.contains(call("bob", f"Kind=run Note={'x' * 9000}").text, "limit of 8192")
    # The connection's pid now belongs to a process that did not send the request.
    stale = call("bob", "Kind=run", "--from-child")
    expect.contains(stale.text, "not sent by the process")
    View.of(stale.out).expect_unconfined()
    expect.equal(leases(node), {})

    View.of(call("bob", "Kind=run Pid=1").out).expect(TESLA)
    expect.equal(node.root("cat /proc/1/cgroup"), "0::/init.scope\n")


def test_methods_for_root_and_the_proxy_refuse_others(node):
    for method in "FencePeer", "PlaceContainer", "FenceKept", "Drain", "Trace":
        expect.contains(node.try_root(f"as-user bob raw_call {method} Call").err, "only root")
    expect.equal(node.try_root("raw_call FenceKept Call").err, "", "what root is told")


def test_requests_per_user_are_limited(node):
    node.write("/etc/gres/gres.conf", "Name=gpu File=/dev/nvidia0\nName=tape Count=100 Flags=CountOnly\n")
    first = reserve(node, "alice", "--gres=tape")
    node.root(f"cd /run/gres/users/1001; record=$(<grant.{first}); for n in $(seq 9001 9063); do "
              f'echo "${{record/Id={first}/Id=L$n}}" >grant.L$n; done')
    node.defer("rm -f /run/gres/users/1001/grant.L90??")
    refused(node, "alice", "reserve --gres=tape", 1, "limit of 64")
    reserve(node, "bob", "--gres=tape")
