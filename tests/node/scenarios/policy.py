"""The policy file: what it says, what `gres explain` makes of it, and what a login then gets."""

import json

from harness import expect
from harness.layout import ALL_CPUS, GPUS, POLICY, SCRATCH, SOCKETS, TESLA, UIDS
from harness.node import together

from ._common import MIB

MODE = "none"

DRAFT = f"{SCRATCH}/draft.conf"
CONDITIONS = [
    "Scheduler=none",
    "MaxTime=24h",
    "Match Group=students Hours=Mon-Fri/08:00-18:00 MaxTime=4h MaxGRES=gpu:1",
    "Match Group=students MaxTime=8h IdleTime=30m",
    "Match User=bob Service=sshd From=192.0.2.0/24,!192.0.2.9 NoGrant=lease:gpu:1g.5gb:1",
    "Match User=!alice,!carol Service=login,sshd NoGrant=deny",
    'Match Group="lab staff" Exempt=yes',
]


def explain(node, *questions):
    """The answers to several questions, asked at once."""
    return together(lambda asked: json.loads(node.try_root(f"gres explain --json {asked}").out),
                    questions)


def deciding_lines(answer):
    return {key: setting["line"] for key, setting in answer["settings"].items()
            if setting["line"] and key != "Scheduler"}


def reserve(node, user, request):
    return node.root(f"as-user {user} gres reserve {request}").strip()


def properties(node, unit):
    """What systemd has on the unit, in the words of `gres explain`."""
    shown = node.root(f"systemctl show {unit} -p DevicePolicy,DeviceAllow,AllowedCPUs,MemoryMax")
    return {line.replace(" ", ",") if line.startswith("AllowedCPUs") else line
            for line in shown.splitlines() if not line.endswith(("=", "=infinity"))}


def test_conditions(node):
    node.preserve("/etc/group")
    node.root("echo 'lab staff:x:4000:dave' >>/etc/group")
    node.write(DRAFT, "\n".join(CONDITIONS))
    cases = {
        "-u alice": ("fence", {"MaxTime": 2}),
        "-u carol --at Fri/17:59": ("fence", {"MaxTime": 3, "MaxGRES": 3, "IdleTime": 4}),
        "-u carol --at Sat/09:00": ("fence", {"MaxTime": 4, "IdleTime": 4}),
        "-u bob --from 192.0.2.7": ("lease", {"MaxTime": 2, "NoGrant": 5}),
        "-u bob --from 192.0.2.9": ("deny", {"MaxTime": 2, "NoGrant": 6}),
        "-u bob --from 192.0.2.7 --service login": ("deny", {"MaxTime": 2, "NoGrant": 6}),
        "-u bob --service cron": ("fence", {"MaxTime": 2}),
        "-u dave": ("exempt", {"MaxTime": 2, "NoGrant": 6, "Exempt": 7}),
        "-u admin": ("exempt", {"MaxTime": 2, "NoGrant": 6}),
    }
    answers = explain(node, *(f"--policy {DRAFT} {asked}" for asked in cases))
    for (asked, expected), answer in zip(cases.items(), answers):
        expect.equal((answer["decision"], deciding_lines(answer)), expected, asked)

    refusal = node.try_root(f"as-user alice gres explain --user bob --policy {DRAFT}")
    expect.equal(refusal.status, 1, "the exit status for a refusal")
    expect.contains(refusal.out, "bob (sshd): refused", f"{DRAFT}:6")
    expect.equal(explain(node, "-u bob")[0]["decision"], "fence", "by the installed policy")
    typo = node.try_root(f"echo ' MaxTme=1h' >>{DRAFT}; gres explain --policy {DRAFT}")
    assert typo.status == 1 and f"{DRAFT}:7: MaxTme=" in typo.err, typo


def test_logins_follow_the_file_however_it_was_saved(node):
    node.write(POLICY, "\ufeff" + "\r\n".join([
        "scheduler = none",
        "SHAREDCORES\t=\t1/socket",
        "Match User=alice From=192.0.2.0/24 Exempt=yes",
        "match\tuser = bob  from=10.0.2.0/24 \\",
        "\tservice=sshd nogrant=lease:gpu:tesla:1  # through QEMU's gateway",
        "Match User=dave Hours=Mon-Sun Exempt=yes",
        'Match Group="students" NoGrant=deny',
    ]))
    alice, bob, dave, refusal = together(
        lambda user: node.refused(user) if user == "carol" else node.probe(user),
        ["alice", "bob", "dave", "carol"])
    alice.expect(set())
    expect.equal([len(alice.widest & socket) for socket in SOCKETS], [2, 2], "shared CPUs")
    bob.expect(TESLA, SOCKETS[1] - alice.widest)
    dave.expect_unconfined()
    expect.contains(refusal, "carol has no reservation on gpu001")

    node.wait_until("! ls /run/gres/users/*/grant.*")
    events = node.events()
    expect.equal(sorted((entry["GRES_USER"], entry["GRES_EVENT"]) for entry in events),
                 [("alice", "admit"), ("bob", "admit"), ("bob", "end"), ("bob", "grant"),
                  ("carol", "refuse"), ("dave", "exempt")], "the journal's entries")
    for entry in events:
        assert entry["GRES_REASON"], entry
        if entry["GRES_USER"] == "bob":
            expect.equal((entry["GRES_GRANT"], entry["GRES_LIST"]),
                         (bob.env["GRES_GRANT"], "gpu 2 (tesla)"), "the entry's grant")
    expect.equal([entry["MESSAGE"] for entry in node.journal("-p warning")
                  if "gres" in json.dumps(entry)], [], "warnings")


def test_explain_is_what_is_enforced(node):
    node.policy("NoGrant=deny", "LoginMemory=200M",
                "Match User=alice Several=oldest Pin=near Scope=own VisibleDevices=index")
    first = reserve(node, "alice", "--gres=gpu:tesla:1 -c 6 --mem=1G")
    second = reserve(node, "alice", "--index=0 -c 2")
    shell = node.session("alice")
    answer, = explain(node, "-u alice")
    expect.equal((answer["decision"], answer["grant"]["id"], answer["others"]),
                 ("grant", first, [second]), "the choice")

    view = shell.probe().expect(TESLA, SOCKETS[1])
    assert view.unit.startswith("gres-login-"), f"Scope=own gave {view.unit}"
    expect.equal(view.memory, 200 * MIB, "the memory limit")
    expect.contains(answer["variables"], f"GRES_GRANT={first}", "CUDA_VISIBLE_DEVICES=0")
    expect.contains([f"{name}={value}" for name, value in view.env.items()], *answer["variables"])
    expect.equal(properties(node, view.unit), set(answer["scope"]), "the scope")
    expect.equal(properties(node, f"user-{UIDS['alice']}.slice"), set(answer["fence"]), "the fence")

    node.policy("Several=all Pin=off")
    node.probe("alice").expect(TESLA | GPUS[0], ALL_CPUS)


def test_limits_on_leases(node):
    node.policy("KillGrace=1s", "Match Group=students MaxGRES=gpu:1 MaxTime=2h DefaultTime=1h")
    lease = reserve(node, "carol", "--gres=gpu:tesla:1")
    shell = node.session("carol")
    for command, limit in {"reserve -I -G1": "MaxGRES", "reserve -I --gres=nic -t 3h": "MaxTime",
                           f"extend {lease} 3h": "MaxTime"}.items():
        result = node.try_root(f"as-user carol gres {command}")
        assert result.status == 1 and limit in result.err, result
    reserve(node, "bob", "--gres=gpu:a100:2 -t 3h")
    grants = node.status()["grants"]
    expect.equal({grant["user"]: grant["end"] - grant["start"] for grant in grants},
                 {"carol": 3600, "bob": 3 * 3600}, "the leases' lengths")

    shell.probe().expect(TESLA)
    holder = shell.hold("/dev/nvidia2", "-s")
    node.root(f"gres release {lease}")
    expect.equal(node.alive(holder), set(), "holders that are left")
    shell.probe().expect(set())
    expect.equal([(entry["GRES_USER"], entry["GRES_GRANT"], entry["MESSAGE"].partition(" (")[0])
                  for entry in node.events(event="kill")],
                 [("carol", lease, f"{how} process {holder}") for how in ("terminated", "killed")],
                 "an entry for each signal")
