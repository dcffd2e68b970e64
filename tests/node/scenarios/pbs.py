"""OpenPBS's hook, run as pbs_mom runs it, with a stand-in qstat."""

import json
import shlex

from harness import expect, long
from harness.layout import GPUS, POLICY, SOCKETS, TESLA
from harness.view import View

from ._driver import load_driver
from ._leases import await_no_lease, refused

MODE = "pbs"
HOME = "/var/lib/node/pbs"
PYTHON = "/opt/node/pbs-python"
FREE_VNODE = {"state": "free", "comment": None, "resources_available": {"ngpus": 5}}


class Job:
    def __init__(self, node, name, user, *chunks):
        self.node, self.id, self.user = node, f"{name}.head", user
        self.record = {"job_state": "R", "euser": user, "Resource_List": {"walltime": "01:00:00"}}
        self.place(*chunks)

    def place(self, *chunks):
        self.tell_server(exec_host="+".join(f"{chunk.split(':')[0]}/0" for chunk in chunks),
                         exec_vnode="+".join(f"({chunk})" for chunk in chunks))

    def tell_server(self, **changes):
        self.record.update(changes)
        self.node.root(f"cat >'{HOME}/{self.id}.json'", stdin=json.dumps(self.record))

    def event(self, name, pid=""):
        return self.node.try_root(f"{PYTHON} execjob_{name} '{self.id}' {pid}; exit $?")

    def begin(self):
        expect.equal(self.event("begin"), (0, "", ""), "the outcome of execjob_begin")
        self.node.root(f"touch '{HOME}/mom_priv/jobs/{self.id}.JB'")
        return self

    def launch(self, script):
        return self.node.root(f"/opt/node/pbs-launch '{self.id}' {self.user} "
                              f"sh -c {shlex.quote(script)}")

    def end(self):
        self.node.root(f"rm '{HOME}/mom_priv/jobs/{self.id}.JB'")
        expect.equal(self.event("end"), (0, "", ""), "the outcome of execjob_end")


def prepare(node):
    node.write("/etc/pbs.conf", f"PBS_START_MOM=1\nPBS_EXEC={HOME}\nPBS_HOME={HOME}\n")
    node.defer(f"systemctl stop test-mom 2>/dev/null; rm -f {HOME}/frozen {HOME}/*.json; "
               "systemctl restart gresd; await 60 '! ls /run/gres/users/*/grant.*'; "
               f"rm -rf {HOME}")
    node.root(f"mkdir -p {HOME}/bin {HOME}/mom_priv/jobs; cd {HOME}; "
              "ln -s /opt/node/pbs-qstat bin/qstat; cp /bin/sleep pbs_mom; "
              f"echo '{json.dumps(FREE_VNODE)}' >vnode.json; "
              f"systemd-run --quiet --collect --unit=test-mom {HOME}/pbs_mom infinity")
    node.policy("KillGrace=1s")


def vnode(node):
    return json.loads(node.root(f"cat {HOME}/vnode.json"))


def test_a_job_its_tasks_and_its_logins(node):
    prepare(node)
    job = Job(node, "7[1]", "alice", "gpu001:ncpus=1:ngpus=1", "gpu002:ncpus=1:ngpus=1",
              "gpu001:ncpus=1:ngpus=1:mem=204800kb").begin()
    files = GPUS[0] | GPUS[1]
    output = job.launch("probe; hold /dev/nvidia0")
    view, pids = View.of(output).expect(files), [int(output.split()[-1])]
    assert view.cpus <= SOCKETS[0] and "SLURM_JOB_ID" not in view.env, view
    expect.equal(view.env["CUDA_VISIBLE_DEVICES"], "0,1")
    View.of(job.launch("probe")).expect(files, view.cpus)

    pids.append(int(node.root("as-user alice hold /dev/null")))
    expect.equal(job.event("attach", pids[1]).status, 0, "the status of execjob_attach")
    expect.contains(node.root(f"cat /proc/{pids[1]}/cgroup"), "gres-job-7")
    stranger = int(node.root("as-user bob hold /dev/null"))
    node.defer(f"kill {stranger}")
    expect.contains(job.event("attach", stranger).err, "is not alice's")

    other = Job(node, "8", "bob", "gpu001:ncpus=2:ngpus=1").begin()
    View.of(other.launch("probe")).expect(GPUS[2])
    shell = node.session("alice")
    expect.equal(shell.probe().expect(files, view.cpus).env["PBS_JOBID"], job.id)
    expect.contains(node.refused("carol"), "no running job", "qsub")
    refused(node, "alice", "submit -G1 true", 125, "PBS", "qsub")
    job.end()
    expect.equal(node.alive(*pids, stranger), {stranger}, "what outlives the job")
    assert shell.wait() != 0, "the login was not cut off"
    other.end()

    node.root(f"sed -i /Scheduler/d {POLICY}")
    node.defer("umount /usr/sbin/slurmd")
    node.root("mount --bind /dev/null /usr/sbin/slurmd")
    expect.contains(node.root("gres setup --dry-run"), "+ Scheduler=pbs", "import hook pam_gres")


def test_the_nodes_resources_for_qmgr(node):
    """Shards are left out: the server could not know that they exclude their whole GPU."""
    prepare(node)
    lines = node.root("gres inventory --format=pbs").splitlines()
    expect.equal([line for line in lines if not line.startswith("#")], [
        "create resource ngpus type=long,flag=nh", "set node gpu001 resources_available.ngpus=5",
        "create resource nic type=long,flag=nh", "set node gpu001 resources_available.nic=2",
        "create resource tape type=long,flag=nh", "set node gpu001 resources_available.tape=4"])


def test_suspension_reruns_and_a_missed_end(node):
    prepare(node)
    first = Job(node, "1", "alice", "gpu001:ncpus=1:ngpus=5").begin()
    holder = int(first.launch("hold /dev/nvidia0"))
    first.tell_server(job_state="S")
    second = Job(node, "2", "bob", "gpu001:ncpus=1:ngpus=1")
    expect.contains(second.event("begin").err, "still in use")
    expect.equal((vnode(node)["state"], node.alive(holder)), ("offline", {holder}))
    node.root(f"touch -d -1minute {HOME}/mom_priv/pam_gres.offline")
    node.root(f"{PYTHON} exechost_periodic; exit $?")
    expect.equal(vnode(node), FREE_VNODE, "the vnode")

    first.tell_server(job_state="F")  # and its execjob_end never runs
    second.begin()
    expect.equal(node.alive(holder), set(), "what the first job left behind")
    holder = int(second.launch("hold /dev/nvidia0"))
    node.root(f"touch {HOME}/frozen")
    second.begin()  # a rerun on this node, which needs no server
    expect.equal(node.alive(holder), set(), "what the first run left behind")
    holder = int(second.launch("hold /dev/nvidia0"))

    node.root(f"rm {HOME}/frozen; systemctl stop test-mom")
    second.place("gpu002:ncpus=1:ngpus=1")
    node.root("systemctl kill --kill-whom=main -s HUP gresd")
    await_no_lease(node)
    expect.equal(node.alive(holder), set(), "what it left behind")


def periodic(node):
    """Returns the GPUs that the server counts after the periodic hook."""
    node.root(f"{PYTHON} exechost_periodic; exit $?")
    expect.equal(vnode(node)["state"], "free", "the vnode's state")
    return vnode(node)["resources_available"]["ngpus"]


def test_gpus_that_are_drained_or_in_use(node):
    prepare(node)
    earlier = int(node.root("as-user bob hold /dev/nvidia0"))  # as a job from before gres setup
    node.defer(f"kill {earlier} 2>/dev/null; gres resume gpu:1 2>/dev/null; true")
    node.root("gres drain gpu:1 --reason=fan")
    expect.equal(periodic(node), 3)
    job = Job(node, "1", "alice", "gpu001:ncpus=1:ngpus=1").begin()
    View.of(job.launch("probe")).expect(TESLA)
    expect.equal(periodic(node), 3)
    job.end()

    node.root(f"kill {earlier}; gres resume gpu:1")
    expect.equal([periodic(node), periodic(node)], [5, 5])
    node.root(f"[ ! -e {HOME}/mom_priv/pam_gres.counts ]")


def test_the_tasks_of_a_job_share_its_memory(node):
    prepare(node)
    node.policy("Mode=audit")
    job = Job(node, "1", "alice", "gpu001:ncpus=1:ngpus=1:mem=204800kb").begin()
    job.launch("hold /dev/null")
    node.policy("KillGrace=1s")
    fillers = [int(job.launch("fill 120")) for _ in range(2)]
    expect.equal(node.alive(*fillers), {fillers[1]}, "what fits into the job")
    job.end()
    node.root("systemctl kill --kill-whom=main -s HUP gresd")  # or its upkeep, within a minute
    node.wait_until("! systemctl list-units --plain --no-legend 'system-gresjob-*' | grep .")


def test_a_task_whose_hook_dies_has_no_gpu(node):
    """pbs_mom then starts it all the same, in its own service."""
    prepare(node)
    job = Job(node, "1", "alice", "gpu001:ncpus=1:ngpus=1").begin()
    from_mom = "echo $$ >/sys/fs/cgroup/system.slice/test-mom.service/cgroup.procs; exec"
    View.of(node.root(f"{from_mom} as-user alice probe")).expect(set())
    View.of(node.root(f"{from_mom} /opt/node/pbs-launch {job.id} alice probe")).expect(GPUS[0])
    View.of(node.root(f"{from_mom} probe")).expect_unconfined()

    node.policy("Mode=audit")
    expect.eventually(lambda: View.of(node.root(f"{from_mom} as-user alice probe")).gres,
                      "audit mode lifts the guard")


@long
def test_a_spared_task_of_another_job_is_watched(node):
    prepare(node)
    load_driver(node, autodetect=False)
    first, second = (Job(node, name, "alice", "gpu001:ncpus=1:ngpus=1").begin() for name in "12")
    # To CUDA the first job's GPU is device 1 here, and the second's device 2.
    worker = int(node.root("as-user alice gpu_work -l 1 2"))
    expect.equal(second.event("attach", worker).status, 0, "the status of execjob_attach")
    first.end()
    expect.equal([each["pid"] for each in node.status()["spared"]], [worker], "the spared")
    node.root(f"kill -USR1 {worker}")
    expect.eventually(lambda: not node.alive(worker), "the process that took the GPU ends", 15)


@long
def test_a_missed_end_of_a_job_that_spoils_the_json(node):
    prepare(node)
    job = Job(node, "1", "alice", "gpu001:ncpus=1:ngpus=1").begin()
    holder = int(job.launch("hold /dev/nvidia0"))
    node.write(f"{HOME}/{job.id}.json", '{"Variable_List": {"LR": .001}}')
    node.write(f"{HOME}/{job.id}.txt", f"Job Id: {job.id}\n    job_state = H\n")
    node.root(f"rm {HOME}/mom_priv/jobs/{job.id}.JB; systemctl kill --kill-whom=main -s HUP gresd")
    await_no_lease(node)
    expect.equal(node.alive(holder), set(), "what it left behind")
