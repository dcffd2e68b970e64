"""The Torque hooks, called as pbs_mom calls them, with a stand-in qstat."""

import shlex

from harness import expect
from harness.layout import GPUS, SOCKETS, TESLA
from harness.view import View

from ._leases import leases, refused

MODE = "torque"

SERVER = "/var/lib/node/torque"
REQUEUE, ABORT = 2, 1


class Job:
    numbers = iter(range(1, 1000))

    def __init__(self, node, user, hosts="gpu001/0", resources="", **attributes):
        self.node, self.user, self.id = node, user, f"{next(self.numbers)}.head"
        self.attributes = {"Job_Id": self.id, "job_state": "R", "euser": user, "exec_host": hosts,
                           "Resource_List": f"<walltime>01:00:00</walltime>{resources}",
                           "start_count": 1, **attributes}
        node.root("[ -e /usr/local/bin/qstat ] || ln -s /opt/node/qstat /usr/local/bin/qstat")
        self.tell_server()

    def tell_server(self, **changes):
        self.attributes.update(changes)
        body = "".join(f"<{key}>{value}</{key}>" for key, value in self.attributes.items())
        self.node.root(f"mkdir -p {SERVER}; cat >{SERVER}/{self.id}.xml",
                       stdin=f'<?xml version="1.0"?>\n<Data><Job>{body}</Job></Data>\n')

    def try_start(self, how="first"):
        return self.node.try_root(f"/opt/node/pbs-mom {how} {self.id} {self.user}")

    def start(self, how="first"):
        """Returns the View of the job's own process."""
        result = self.try_start(how)
        expect.equal((result.status, result.err), (0, ""), "the prologue's status and output")
        self.pid = int(result.out.split()[-1])
        return View.of(result.out)

    def end(self, *arguments):
        arguments = arguments or ("0", "nodes=1", "cput=0", "batch", "", "0")
        result = self.node.try_root(f"/etc/gres/torque-epilogue {self.id} {self.user} {self.user} "
                                    f"-name {shlex.join(arguments)}")
        expect.equal(result, (0, "", ""), "the epilogue's status and output")


def prepare(node):
    node.defer("/opt/node/pbs-mom stop")
    node.policy("KillGrace=1s")
    node.root("touch /tmp/trqauthd-unix")


def test_requests_become_devices(node):
    prepare(node)
    first = Job(node, "alice", x="GRES:gpu@1")
    first.start().expect(GPUS[0], {0, 1})
    second = Job(node, "bob", x="NACCESSPOLICY:SHARED;GRES:gpu:matlab@2:tape@2",
                 submit_args="-v 'A=1\n    x = GRES:gpu@4'")
    second.start("site").expect(GPUS[1], {2, 3})
    expect.contains(str(node.journal()), "'matlab@2'", "skipped")
    expect.equal({(gres["name"], gres["count"]) for gres in leases(node)[second.id]["gres"]},
                 {("gpu", 1), ("tape", 2)})
    named = Job(node, "carol", exec_gpus="gpu001-gpu/2")
    named.start("interactive").expect(TESLA, {4, 5})
    for job in first, second, named:
        job.end()
    expect.equal(node.alive(first.pid, second.pid, named.pid), set(), "what the jobs left behind")

    per_task = Job(node, "alice", hosts="gpu001/0-1", x="GRES:gpu@1")
    per_task.start().expect(GPUS[0] | GPUS[1])
    Job(node, "bob", resources="<gres>gpu:tesla</gres>").start().expect(TESLA)
    Job(node, "dave").start().expect(set())


def test_logins_follow_the_job(node):
    prepare(node)
    job = Job(node, "alice", hosts="gpu002/0+gpu001/0", x="GRES:gpu@1")
    expect.contains(node.refused("alice"), "no running job", "qsub")
    # On a sister node the hook's parent is pbs_mom itself, which must stay where it is.
    job.start("sister").expect_unconfined()

    task = View.of(node.root(f"/opt/node/pbs-mom task {job.id} alice probe"))
    expect.equal(task.expect(GPUS[0], {0, 1}).env["CUDA_VISIBLE_DEVICES"], "0")
    shell = node.session("alice")
    view = shell.probe().expect(GPUS[0], {0, 1})
    expect.equal((view.env["PBS_JOBID"], view.env["CUDA_VISIBLE_DEVICES"]), (job.id, "0"))
    holder = shell.hold("/dev/nvidia0", "-s")
    refused(node, "alice", "reserve -G1", 1, "Torque", "qsub")

    job.end("0", "neednodes=1")  # all that pbs_mom knows after a crash
    expect.equal((node.alive(holder), leases(node)), (set(), {}), "what is left")
    assert shell.wait() != 0, "the login was not cut off"


def test_requeue_and_abort(node):
    prepare(node)
    holder = Job(node, "alice", exec_gpus="gpu001-gpu/2")
    holder.start().expect(TESLA)

    def fails(job, status, *words):
        result = job.try_start()
        expect.equal((result.status, View.all_in(result.out)), (status, []), "the outcome")
        expect.contains(result.err, *words)

    node.write("/usr/local/bin/qalter", f'#!/bin/sh\necho "$@" >{SERVER}/altered\n', "755")
    rival = Job(node, "bob", exec_gpus="gpu001-gpu/2")
    fails(rival, REQUEUE, "GPU number 2", "still in use")
    fails(Job(node, "bob", x="GRES:gpu@9"), ABORT, "never", "gpu:a100:2")
    expect.contains(node.root(f"cat {SERVER}/altered"), "-W comment=pam_gres: gpu:9 can never")
    for trouble, words in [("down", "Connection refused"), ("frozen", "in time")]:
        node.root(f"echo {trouble} >{SERVER}/trouble")
        fails(rival, REQUEUE, "could not ask Torque", words)
    node.root(f"rm {SERVER}/trouble")
    expect.equal(node.alive(holder.pid), {holder.pid}, "the job that has the GPU")

    holder.tell_server(job_state="C")  # and its epilogue never runs
    assert rival.start().expect(TESLA).cpus <= SOCKETS[1]
    expect.equal(node.alive(holder.pid), set(), "what the first job left behind")

    forgotten, moved = rival, Job(node, "carol", x="GRES:gpu@1")
    moved.start().expect(GPUS[0])
    moved.tell_server(exec_host="gpu002/0", start_count=2)
    node.root(f"rm {SERVER}/{forgotten.id}.xml; systemctl kill --kill-who=main -s HUP gresd")
    expect.eventually(lambda: not leases(node), "gresd ends the jobs that are no longer here")
    expect.equal(node.alive(forgotten.pid, moved.pid), set(), "what they left behind")


def test_a_gpu_in_use_without_a_grant(node):
    prepare(node)
    earlier = int(node.root("as-user bob hold /dev/nvidia0"))  # as a job from before gres setup
    node.defer(f"kill {earlier} 2>/dev/null; true")
    named = Job(node, "alice", exec_gpus="gpu001-gpu/0")
    result = named.try_start()
    expect.equal((result.status, View.all_in(result.out)), (REQUEUE, []), "the outcome")
    expect.contains(result.err, "still in use")
    Job(node, "carol", x="GRES:gpu@1").start().expect(GPUS[1])

    expect.equal(node.alive(earlier), {earlier}, "the earlier work")
    node.root(f"kill {earlier}")
    expect.eventually(lambda: not node.alive(earlier), "the earlier work ends")
    named.start().expect(GPUS[0])


def test_a_job_is_held_to_its_memory(node):
    prepare(node)
    job = Job(node, "alice", resources="<mem>200mb</mem>", x="GRES:gpu@1")
    as_child = f"echo $$ >/sys/fs/cgroup{job.start().cgroup}/cgroup.procs; exec as-user alice"
    fill = f"{as_child} fill 120"
    first, tried = int(node.root(fill)), node.try_root(fill)
    # The kernel kills the second too if the first is slow to give its memory back.
    second = int(node.root(fill) if tried.status else tried.out)
    expect.equal(node.alive(first, second), {second}, "what fits into the job")


def test_a_task_that_cannot_be_confined_does_not_run(node):
    prepare(node)
    job = Job(node, "alice", x="GRES:gpu@1")
    job.start()
    task = f"/opt/node/pbs-mom task {job.id} alice probe"
    resume = "systemctl unmask --runtime gresd; systemctl start gresd"
    node.defer(resume)
    node.root("systemctl mask --runtime --now gresd")
    result = node.try_root(task)
    expect.equal((result.status, View.all_in(result.out)), (125, []), "the outcome")
    node.root(resume)
    View.of(node.root(task)).expect(GPUS[0])
