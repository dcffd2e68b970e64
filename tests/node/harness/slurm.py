"""Real Slurm jobs. Each leaves its own view, which is the oracle for a login's."""

import re
import shlex
from collections import Counter

from .layout import SCRATCH
from .view import View

SBATCH = "sbatch --parsable --output=/dev/null"


class Job:
    def __init__(self, node, user, job_id):
        self.node, self.user, self.id = node, user, job_id
        self.view = None

    def started(self, run=0):
        """Waits until the batch script runs; `run` counts requeues."""
        path = f"{SCRATCH}/job.{self.id}.{run}"
        self.view = View.of(self.node.root(f"await 90 '[ -e {path} ]' && cat {path}"))
        return self

    def state(self):
        return self.node.root(f"squeue -h -t all -j {self.id} -o %T").strip()

    def running(self):
        """Whether Slurm says so, and the job's own process is still there."""
        return self.state() == "RUNNING" and bool(
            self.node.root(f"cat /sys/fs/cgroup{self.view.cgroup}/cgroup.procs"))

    def ended(self, seconds=60):
        """Waits until Slurm has run the epilog, and so is free to reuse the GRES."""
        self.node.wait_until(f'[ -z "$(squeue -h -j {self.id})" ]', seconds)

    def cancel(self):
        self.node.root(f"scancel {self.id}")
        self.ended()


def queue(node, user, options=""):
    """Submits a job without waiting for it."""
    return Job(node, user, node.root(f"as-user {user} {SBATCH} {options} /opt/node/job").strip())


def submit(node, user, options=""):
    """Returns a running job."""
    return submit_all(node, (user, options))[0]


def submit_all(node, *requests):
    """Starts a job for each (user, options) together, which is quicker. Ids follow the order."""
    output = node.root(shlex.join(["/opt/node/submit", *(" ".join(pair) for pair in requests)]))
    jobs = []
    for (user, _), view in zip(requests, View.all_in(output)):
        jobs.append(Job(node, user, view.env["SLURM_JOB_ID"]))
        jobs[-1].view = view
    return jobs


def without_hooks(node):
    """Until the test ends or the returned function is called, Slurm's hooks reach nothing."""
    undo = "! mountpoint -q /etc/gres/slurm-hook || umount -l /etc/gres/slurm-hook"
    node.defer(undo)
    node.root("mount --bind /bin/true /etc/gres/slurm-hook")
    return lambda: node.root(undo)


def end_jobs_first(node):
    """After the test, every job ends before what has been changed so far is undone."""
    node.defer("squeue -h -o %A | xargs -r scancel --quiet; await 60 '! squeue -h | grep .'")


def start_second_node(node):
    """A slurmd plays gpu002 until the test ends."""
    node.defer("systemctl stop gpu002")
    end_jobs_first(node)
    node.root("/opt/node/second-node")


def restart(node):
    """Restarts both daemons, after a change to their configuration."""
    node.root("/opt/node/restart-slurm")


def reconfigure(node, files):
    """Runs Slurm with other files, given as {name in /etc/slurm: text}, until the test ends."""
    node.defer("/opt/node/restart-slurm")
    for name, text in files.items():
        node.write(f"/etc/slurm/{name}", text)
    restart(node)


def questions(node):
    """How often the controller has been asked for jobs, nodes or partitions, by kind of call."""
    counts = re.findall(r"REQUEST_(\w*(?:INFO|STATE)\w*) .* count:(\d+)", node.root("sdiag"))
    node.transcript.pop()
    return Counter({kind: int(count) for kind, count in counts if kind != "STATS_INFO"})
