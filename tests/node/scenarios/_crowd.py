"""Many logins at once, as an MPI start or pdsh makes them."""

from harness import slurm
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
