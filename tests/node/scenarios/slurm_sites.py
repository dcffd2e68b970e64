"""Slurm as sites run it: other names for the node, other places for its files, other plugins."""

import json
import re

from harness import expect, long, only_on, slurm
from harness.layout import GPUS, POLICY, SCRATCH, TESLA

from .autodetect import fake_gpus, slurm_conf_with

MODE = "slurm"
GRES = "Gres=gpu:a100:2,gpu:tesla:1,gpu:1g.5gb:2,shard:4,nic:2,tape:4"


def conf(node, name="slurm.conf"):
    return node.root(f"cat /etc/slurm/{name}")


def run_as(node, name, line, options="", more=""):
    """Restarts Slurm with `line` for this node's, and with these options for slurmd."""
    text = re.sub(r"(?m)^(NodeName=gpu00|PartitionName=).*\n", "",
                  node.root("cat /opt/node/slurm.conf"))
    text = text.replace("SlurmctldHost=gpu001", "SlurmctldHost=gpu001(127.0.1.1)")
    node.write("/etc/default/slurmd", f"SLURMD_OPTIONS='{options}'\n")
    node.write("/etc/slurm/gres.conf", node.root(f"sed s/gpu001/{name}/ /opt/node/gres.conf"))
    node.write("/etc/slurm/slurm.conf",
               f"{text}{more}{line}\nPartitionName=main Nodes=ALL Default=YES DefaultTime=60\n")
    slurm.restart(node)
    # Jobs end before the node gets its old name back: the hook passes over another node's epilog.
    slurm.end_jobs_first(node)


def expect_a_login(node, name, gres="gpu:tesla:1", files=TESLA):
    job = slurm.submit(node, "alice", f"--gres={gres}")
    node.probe("alice").expect(files).expect_like(job)
    expect.equal(node.status()["node"], name, "the node's name")
    return job


def restore_slurm(node):
    node.defer("/opt/node/restart-slurm")


@long
def test_name_from_slurmds_option(node):
    restore_slurm(node)
    node.write("/etc/hosts",
               node.root("cat /etc/hosts") + "127.0.3.1 q1-big-1\n127.0.1.1 q1-big-2\n")
    run_as(node, "q1-big-[1-2]", f"NodeName=q1-big-[1-2] {GRES}", "-N q1-big-2")
    expect_a_login(node, "q1-big-2").cancel()
    expect.contains(node.root("gres check"), "q1-big-2: all is well")
    expect.contains(node.root("as-user bob gres check --conf /etc/slurm"), "q1-big-2: all is well")

    node.policy("NodeName=q1-big-1")
    expect.equal(node.status()["node"], "q1-big-1", "the name under NodeName=")


@long
def test_name_from_the_hosts_names(node):
    restore_slurm(node)
    node.defer("hostname gpu001")
    node.write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 box.example.org gpu001 nickname\n")
    for host, name, keys in [("gpu001", "n1", "NodeHostname=gpu001"),
                             ("gpu001", "box.example.org", ""),
                             ("gpu001", "localhost", ""),
                             ("gpu001.lab", "gpu001.lab", "")]:
        node.root(f"hostname {host}")
        run_as(node, name, f"NodeName={name} NodeAddr=127.0.1.1 {keys} {GRES}")
        expect_a_login(node, name)


@long
def test_a_host_that_gets_its_name_late(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.defer("hostname gpu001; systemctl start slurmd")
    node.root("systemctl stop gresd slurmd; hostname unnamed; systemctl start gresd")
    expect.contains(node.refused("alice"), "unnamed")
    node.root("hostname gpu001")
    expect.eventually(lambda: not node.try_login("alice", "true").status, "a login gets in")
    node.probe("alice").expect_like(job)


@long
def test_a_program_that_a_user_could_replace(node):
    node.preserve("/usr/local/open")
    node.write("/usr/local/open/squeue", f"#!/bin/sh\ntouch {SCRATCH}/ran\nexit 1\n", "755")
    node.root("chown alice /usr/local/open")
    node.policy("SchedulerPath=/usr/local/open")
    node.refused("bob")
    node.root(f"[ ! -e {SCRATCH}/ran ] && chown root /usr/local/open")
    node.refused("carol")
    node.root(f"[ -e {SCRATCH}/ran ]")


@long
def test_name_from_an_alias(node):
    restore_slurm(node)
    node.write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 gpu001 nickname\n")
    run_as(node, "nickname", f"NodeName=nickname {GRES}")
    expect_a_login(node, "nickname")


@long
def test_dynamic_node(node):
    restore_slurm(node)
    run_as(node, "gpu001", "", f'-Z --conf "RealMemory=2048 {GRES}"', "MaxNodeCount=4\n")
    expect_a_login(node, "gpu001")
    expect.contains(node.root("gres check"), "all is well")

    # No prolog has spoken of this one, so its CPUs are known only in Slurm's own numbers.
    slurm.without_hooks(node)
    job = slurm.submit(node, "bob", "--gres=gpu:1g.5gb:1")
    node.probe("bob").expect(GPUS[3]).expect_like(job)


@long
def test_dynamic_future_node(node):
    restore_slurm(node)
    run_as(node, "later1", f"NodeName=later1 State=FUTURE CPUs=8 {GRES}", "-F")
    expect_a_login(node, "later1")


def with_stale_files(node, directory, more=""):
    """Puts Slurm's files in the directory, and leaves others in /etc/slurm that only look right."""
    node.preserve(directory)
    text = conf(node).replace("/%n\n", "/elsewhere\n") + more
    node.root(f"mkdir -p {directory} && cp /etc/slurm/*.conf {directory} && "
              f"cat >{directory}/slurm.conf", stdin=text)
    node.write("/etc/slurm/gres.conf", conf(node, "gres.conf").replace("nvidia2", "nvidia9"))
    node.write("/etc/default/slurmctld", f"SLURM_CONF={directory}/slurm.conf\n")


@long
def test_configless_node(node):
    restore_slurm(node)
    node.defer("rm -f /run/slurm/conf")
    with_stale_files(node, "/etc/slurm-head", "SlurmctldParameters=enable_configless\n")
    node.write("/etc/default/slurmd", "SLURMD_OPTIONS='--conf-server gpu001'\n")
    slurm.restart(node)
    expect_a_login(node, "gpu001")


@long
def test_slurm_under_opt(node):
    prefix = "/opt/site/slurm"
    restore_slurm(node)
    node.defer("systemctl daemon-reload")
    node.preserve("/opt/site", POLICY)
    with_stale_files(node, f"{prefix}/etc")
    node.root(f"install -Dt {prefix}/sbin /usr/sbin/slurmd; "
              f"install -Dt {prefix}/bin /usr/bin/squeue /usr/bin/scontrol")
    node.write("/etc/systemd/system/slurmd.service.d/site.conf",
               f"[Service]\nType=simple\nExecStart=\nExecStart={prefix}/sbin/slurmd -D\n"
               f"Environment=SLURM_CONF={prefix}/etc/slurm.conf\n")
    node.root("systemctl daemon-reload")
    slurm.restart(node)
    gone = ["/usr/sbin/slurmd", "/usr/bin/squeue", "/usr/bin/scontrol"]
    node.preserve(*gone)
    node.root(f"rm {' '.join(gone)} {POLICY}")

    expect.equal(json.loads(node.root("gres setup --json"))["scheduler"], "slurm")
    slurm.without_hooks(node)
    expect_a_login(node, "gpu001")


@only_on("trixie", "forky")
def test_auth_slurm_with_autodetect(node):
    node.preserve("/etc/slurm/slurm.key")
    node.root("head -c 1024 /dev/urandom | install -m 600 -o slurm /dev/stdin /etc/slurm/slurm.key")
    plugins = "AuthType=auth/slurm\nCredType=cred/slurm\n"
    slurm.reconfigure(node, {"slurm.conf": slurm_conf_with(node, "Gres=gpu:a100:2") + plugins,
                             "gres.conf": "AutoDetect=nvml\n",
                             "fake_gpus.conf": fake_gpus(2, 1)})
    job = slurm.submit(node, "alice", "--gres=gpu:1")
    assert GPUS[2] <= node.probe("alice").expect_like(job).gres - GPUS[1]

    # Here a client could fall back to the controller's socket, which a compute node lacks.
    node.root("gres check; SLURM_SACK_SOCKET=/run/slurm/sack.socket squeue")
    job.cancel()  # the controller forgets its jobs when the authentication changes back


@long
def test_listing_the_gpus_touches_no_step(node):
    """slurmd -G has every step that it finds reconfigure, and waits for each."""
    slurm.reconfigure(node, {"slurm.conf": slurm_conf_with(node, "Gres=gpu:a100:2"),
                             "gres.conf": "AutoDetect=nvml\n",
                             "fake_gpus.conf": fake_gpus(2, 1)})
    slurm.submit(node, "alice", "--gres=gpu:1")
    trace = f"strace -f -e trace=connect,openat -o {SCRATCH}/trace"
    touched = f"grep -E 'sun_path=./var/lib/slurm/|/var/log/slurm/' {SCRATCH}/trace"
    node.root(f"{trace} slurmd -G && {touched}")
    expect.contains(node.root(f"{trace} gres inventory --node gpu001"), "/dev/nvidia2")
    expect.equal(node.try_root(touched).out, "", "what slurmd -G touched")


@only_on("forky")
def test_cgroups_in_another_slice(node):
    node.defer("systemctl stop gpu.slice; systemctl daemon-reload")
    node.write("/etc/systemd/system/gpu.slice", "[Slice]\n")
    node.root("systemctl daemon-reload; systemctl start gpu.slice")
    stop = "systemctl stop slurmd '*slurmstepd.scope'"
    node.defer(f"{stop}; systemctl start slurmd")
    slurm.end_jobs_first(node)
    node.root(stop)
    node.write("/etc/slurm/cgroup.conf", conf(node, "cgroup.conf") + "CgroupSlice=gpu.slice\n")
    node.root("systemctl start slurmd")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    assert re.match(r"/gpu.slice/\w*slurmstepd.scope/s\w{13}/", job.view.cgroup), job.view

    node.defer("systemctl start slurmctld")
    node.root("systemctl stop slurmctld")
    node.probe("alice").expect(TESLA).expect_like(job)


@long
def test_prolog_by_way_of_a_sites_scripts(node):
    """The files are only read: Slurm is not restarted."""
    def unwired():
        found = json.loads(node.try_root("gres check --json").out)["findings"]
        return sum(finding["code"] == "hook-unwired" for finding in found)

    node.preserve("/etc/slurm/parts.d")
    node.write("/etc/slurm/slurm.conf", conf(node).replace("/etc/gres/slurm-hook", "site.sh"))
    node.write("/etc/slurm/site.sh", "#!/bin/sh\nexec run-parts /etc/slurm/parts.d\n", "755")
    expect.equal(unwired(), 2, "hooks that are missed")
    node.write("/etc/slurm/parts.d/50-gres", "#!/bin/sh\nexec /etc/gres/slurm-hook\n", "755")
    expect.equal(unwired(), 0, "hooks that are missed")


@long
def test_prolog_as_a_pattern(node):
    node.preserve("/etc/slurm/prolog.d", "/etc/slurm/epilog.d")
    node.root("cd /etc/slurm; for d in prolog.d epilog.d; do mkdir $d; "
              "ln -s /etc/gres/slurm-hook $d/gres; ln -s /bin/true $d/site; done")
    slurm.reconfigure(node, {"slurm.conf": re.sub(
        r"(?m)^(Prolog|Epilog)=.*", lambda line: f"{line[1]}=/etc/slurm/{line[1].lower()}.d/*",
        conf(node))})
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    node.root(f"[ -e /run/gres/users/1001/grant.{job.id} ]")
    expect.contains(node.root("gres check"), "all is well")
    job.cancel()
    node.root(f"[ ! -e /run/gres/users/1001/grant.{job.id} ]")
