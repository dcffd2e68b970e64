"""A reboot loses /run. What starts by itself afterwards must still be fenced."""

from harness import expect, long, slurm
from harness.view import View

MODE = "slurm"
LAST = True

SERVICE = """[Service]
ExecStart=/bin/sh -c '/usr/local/bin/probe >%h/.config/view'
[Install]
WantedBy=default.target
"""


@long
def test_lingering_user(node):
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --no-requeue")
    node.preserve("/home/alice/.config")
    node.defer("loginctl disable-linger alice")
    node.root("loginctl enable-linger alice")
    node.login("alice", "mkdir -p .config/systemd/user && cat >.config/systemd/user/look.service "
               "&& systemctl --user enable --now look", stdin=SERVICE)
    view = "/home/alice/.config/view"
    node.wait_until(f"[ -s {view} ]")
    View.of(node.root(f"cat {view} && rm {view}")).expect_like(job)

    node.defer("systemctl start slurmctld slurmd")
    node.reboot()
    node.wait_until(f"[ -s {view} ]", 120)
    View.of(node.root(f"cat {view}")).expect(set())

    node.root("systemctl start slurmctld slurmd")
    job.cancel()  # Slurm takes minutes to miss it
    expect.contains(node.refused("alice"), "no running job")
    again = slurm.submit(node, "alice", "--gres=gpu:a100:1")
    node.probe("alice", "systemd-run --user --quiet --scope").expect_like(again)
