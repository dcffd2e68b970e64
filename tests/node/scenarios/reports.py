"""The commands that report: status, info, topo, report, inventory and check."""

import json
import shlex

import harness
from harness import expect
from harness.layout import SCRATCH, SOCKETS, TESLA, UIDS

from . import _leases

MODE = "none"

ESCAPE = "\x1b"


def as_json(node, user, arguments):
    return json.loads(node.root(f"as-user {user} gres {arguments} --json"))


def findings(node, status):
    """{code: severity} of all but the notes."""
    result = node.try_root("gres check --json")
    expect.equal(result.status, status, f"the exit status of gres check, with {result.text}")
    return {finding["code"]: finding["severity"] for finding in json.loads(result.out)["findings"]
            if finding["severity"] != "note"}


def completions(node, user, *lines):
    script = ". /usr/share/bash-completion/completions/gres; for COMP_LINE; do " \
             "COMP_POINT=${#COMP_LINE}; _gres gres; echo ${COMPREPLY[*]}; done"
    return node.root(shlex.join(["as-user", user, "bash", "-c", script, "-", *lines])).splitlines()


def test_status_info_and_topo(node):
    lease = _leases.reserve(node, "alice", "-G tesla:1 -t 2h --note='thesis <b>'")
    _leases.Command(node, "bob", "-G tesla:1").waits()
    stray = int(node.root("as-user carol hold /dev/nvidia0"))
    node.defer(f"kill {stray}")

    rows = [line.split() for line in node.root("as-user dave gres status").splitlines()]
    held, = [row for row in rows if row[:2] == ["gpu", "2"]]
    expect.equal(held[2:6] + held[8:], ["tesla", "held", "alice", lease, "thesis", "<b>"], "its row")
    expect.contains(rows, ["gpu", "0", "a100", "open"], ["gpu", "1", "a100", "free"],
                    [str(stray), "carol", "hold", "/dev/nvidia0"])
    status = as_json(node, "dave", "status")
    expect.equal([(waiter["place"], waiter["user"]) for waiter in status["queue"]], [(1, "bob")])

    info = json.loads(node.root(f"as-user alice gres run -j {lease} -- gres info --json"))
    expect.equal((info["confinement"], [grant["id"] for grant in info["grants"]]), ("scope", [lease]))
    expect.equal((set(info["files"]["allowed"]), info["cpus"]), (TESLA, status["grants"][0]["cpus"]))
    expect.contains(info["files"]["denied"], "/dev/nvidia0")
    expect.contains(node.root("as-user dave gres topo"), "gpu:tesla:1(S:1)", "AAA", f"alice  {lease}")

    expect.equal(completions(node, "alice", "gres re", "gres release ", "gres run -G t",
                             "gres run --gres=tape,gpu:a", "gres status --w"),
                 ["retry reserve release report resume", lease, "tesla", "a100", "--watch"], "the completions")

    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    expect.contains(node.root("as-user dave gres status"), "not known", "thesis", "bob")


def test_colour_and_watch(node):
    def on_terminal(command):
        return node.root(f"TERM=xterm script -qec {shlex.quote(command)} /dev/null </dev/null")

    expect.contains(on_terminal("gres status"), f"{ESCAPE}[32mfree")
    for plain in (on_terminal("NO_COLOR=1 gres status"), on_terminal("gres status | cat")):
        assert "free" in plain and ESCAPE not in plain, plain

    watched = f"{SCRATCH}/watched"
    watcher = node.root(f"as-user dave gres status --watch=1 >{watched} 2>&1 </dev/null & echo $!")
    node.defer(f"kill {watcher}")
    node.wait_until(f"grep -q free {watched}")
    _leases.reserve(node, "alice", "-G1")
    node.wait_until(f"grep -q alice {watched}")


def test_report(node):
    now = int(node.root("sleep 1; date +%s"))  # past the second in which the last lease ended

    def send_end(sender, grant):
        entry = {"EVENT": "end", "USER": "dave", "UID": UIDS["dave"], "GRANT": grant,
                 "USAGE": f"old{now}:1/4", "START": now - 8 * 3600}
        node.root(f"as-user {sender} logger --journald", stdin="MESSAGE=a test\n" + "".join(
            f"GRES_{key}={value}\n" for key, value in entry.items()))

    def sums(user, period):
        return {(row["user"], row["type"]): row for row in
                as_json(node, user, f"report {period}")["usage"]}

    _leases.reserve(node, "bob", "-G a100:2")
    node.root("as-user alice gres run -G tesla:1 -- sleep 2")
    node.wait_until(f"! compgen -G '/run/gres/users/{UIDS['alice']}/grant.*'")
    # The repeat counts once, and what a user sent not at all.
    for sender, grant in (("root", "T1"), ("root", "T1"), ("dave", "T2")):
        send_end(sender, grant)
    # As after a boot, when the store takes from the journal what it has missed. A writer that
    # is under way would put the file back.
    node.root("journalctl --sync; flock /run/gres/store.lock rm /run/gres/stored")

    everyone = sums("root", f"--since @{now}")
    assert 2 <= everyone["alice", "tesla"]["gpu_hours"] * 3600 + 0.01 < 60, everyone
    assert everyone["bob", "a100"]["gpu_hours"] * 3600 + 0.01 >= 4, everyone
    expect.equal(set(sums("alice", f"--since @{now}")), {("alice", "tesla")}, "what alice sees")
    old = sums("dave", f"--since 1d --until @{now - 4 * 3600}")["dave", f"old{now}"]
    expect.equal((old["grants"], old["gpu_hours"]), (1, 1.0), "4 hours of a quarter of a GPU")


def test_discovered_gpus(node):
    """Real DRM devices. sysfs is the oracle for which nodes and CPUs belong to which."""
    devices = {}
    for line in node.root("cd /sys/bus/pci/devices; for drm in */drm */virtio*/drm; do "
                          "[ ! -d $drm ] || echo ${drm%%/*} $(cat ${drm%%/*}/numa_node) $(ls $drm);"
                          " done").splitlines():
        address, numa, *names = line.split()
        devices[address] = (SOCKETS[int(numa)], {f"/dev/dri/{name}" for name in names
                                                 if name.startswith(("card", "renderD"))})
    expect.equal(sorted(min(cpus) for cpus, _ in devices.values()), [0, 4], "one on each node")
    every_file = set().union(*(files for _, files in devices.values()))

    def expect_leases_keep_apart():
        gpus = as_json(node, "alice", "inventory")["gres"]
        expect.equal({gpu["pci"] for gpu in gpus}, set(devices), "the GPUs")
        for gpu in gpus:
            cpus, files = devices[gpu["pci"]]
            view = _leases.run(node, "alice", f"--index={gpu['index']}")
            expect.equal((len(files), view.opens & every_file, view.cpus), (2, files, cpus))
            expect.equal({view.devices[path] for path in every_file - files}, {"EPERM"})

    node.defer("chmod o-rw /dev/dri/[cr]*; systemctl restart gresd")
    node.preserve("/etc/gres/gres.conf")
    node.root("chmod o+rw /dev/dri/[cr]*; rm /etc/gres/gres.conf")
    expect_leases_keep_apart()

    # A gres.conf that names only the render nodes gives the same; wrong cores are found out.
    node.write("/etc/gres/gres.conf", "Name=gpu File=/dev/dri/renderD[128-129]\n")
    expect_leases_keep_apart()
    node.write("/etc/gres/gres.conf", "Name=gpu File=/dev/dri/renderD[128-129] Cores=0-1\n")
    expect.equal(findings(node, 0), {"cores-locality": "warning"})


def test_check_of_the_host(node):
    expect.equal(findings(node, 0), {}, "the findings on a correct node")
    expect.contains(node.root("as-user alice gres check"), "all is well")

    node.preserve("/etc/group", "/etc/gshadow", "/etc/pam.d/login")
    node.root("groupadd -r -U alice,admin docker; "
              "echo 'session optional pam_systemd.so' >>/etc/pam.d/login")
    node.write("/etc/ssh/sshd_config.d/00-test.conf", "UsePAM no\n")  # sshd is not reloaded
    node.write("/etc/gres/gres.conf", "Name=gpu File=/dev/nvidia0\nName=fpga File=/dev/fpga9\n")
    node.policy("Match Group=nowhere Exempt=yes")
    node.defer("systemctl kill -s HUP --kill-whom=main systemd-logind")
    node.write("/etc/systemd/logind.conf.d/99-test.conf", "[Login]\nRemoveIPC=yes\n")
    node.defer("block_filters off /sys/fs/cgroup/system.slice")
    node.root("systemctl kill -s HUP --kill-whom=main systemd-logind; "
              "block_filters on /sys/fs/cgroup/system.slice")

    expect.equal(findings(node, 1), {
        "device-filter": "error", "file-missing": "error", "group-missing": "error",
        "pam-order": "error", "sshd-pam": "error", "docker": "warning", "remove-ipc": "warning"})
    result = node.try_root("gres setup --dry-run")
    expect.equal(result.status, 1, "the exit status of gres setup")
    expect.contains(result.text, "gres.conf:2: /dev/fpga9 does not exist", "and root: alice\n")


@harness.in_mode("slurm")
def test_check_under_slurm(node):
    expect.equal(findings(node, 0), {}, "the findings on a correct node")

    # Slurm is not restarted, so its controller keeps what the files said before.
    node.preserve("/etc/slurm/gres.conf", "/etc/slurm/slurm.conf", "/etc/slurm/cgroup.conf")
    node.root("cd /etc/slurm; sed -i '/tesla/s/Cores=2-3/Cores=0-1/' gres.conf; "
              "sed -i '/^Epilog=/d; /^PrologFlags=/d' slurm.conf; sed -i /Devices/d cgroup.conf")
    expect.equal(findings(node, 1), {"controller-sockets": "warning", "hook-unwired": "error",
                                     "prolog-flags": "warning", "constrain-devices": "warning"})

    node.root("sed -i 's/^NodeName=gpu001/NodeName=gpu009/' /etc/slurm/slurm.conf")
    expect.equal(findings(node, 1).get("no-slurm-node"), "error")
