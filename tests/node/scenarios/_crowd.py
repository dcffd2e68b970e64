"""Many at once: logins, as an MPI start or pdsh makes them, and the tasks of an array."""

from harness import slurm
from harness.layout import SCRATCH
from harness.node import together
from harness.view import View

CROWD = 64


def with_accounting(node):
    """A step daemon then does much more for each login that it takes in."""
    text = node.root("cat /opt/node/slurm.conf")
    slurm.reconfigure(node, {"slurm.conf": f"JobAcctGatherType=jobacct_gather/cgroup\n{text}"})
    slurm.end_jobs_first(node)


def log_in_together(node, user, count=CROWD):
    """Each login's View, with its OOM score as `oom`. It fails unless all get in."""
    results = together(
        lambda _: node.try_login(user, "probe; cat /proc/self/oom_score_adj", seconds=600),
        range(count))
    refused = [result.text for result in results if result.status]
    assert not refused, f"{len(refused)} of {count} logins were refused: {set(refused)}"
    views = [View.of(result.out) for result in results]
    for view, result in zip(views, results):
        view.oom = int(result.out.split()[-1])
    return views


def run_array(node, user, tasks):
    """Returns its id when all have ended. It waits without squeue, whose calls would count."""
    grants = "$(ls /run/gres/users/*/grant.* | wc -l)"
    before = node.root(f"echo {grants}").strip()
    array = node.root(f"as-user {user} {slurm.SBATCH} --array=1-{tasks} --gres=gpu:a100:1 "
                      f"--wrap 'sleep 2; touch {SCRATCH}/task.$SLURM_ARRAY_TASK_ID'").strip()
    node.wait_until(f"[ $(ls {SCRATCH}/task.* | wc -l) = {tasks} ] && [ {grants} = {before} ]", 400)
    return array
