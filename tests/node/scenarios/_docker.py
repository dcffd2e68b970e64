"""What the scenarios and the benchmark with Docker share."""

from harness.view import View

# Every device, as `--gpus all` gives every GPU, and the cgroup by the node's name for it.
ALL = "-v /dev:/dev --device-cgroup-rule='c *:* rwm' --cgroupns=host"
RUN = f"docker run --rm {ALL} tools"
DIRECT = "unix:///run/gres-docker/daemon.sock"


def start(node, proxy=True):
    node.root("/opt/node/start-docker", seconds=400)
    node.defer("gres setup --undo --docker && docker ps -aq | xargs -r docker rm -f; "
               "sed -i '/^Kept /d' /var/lib/gres/export")
    if proxy:
        node.root("gres setup --docker", seconds=300)


def docker(node, user, arguments, **how):
    return node.root(f"as-user {user} docker {arguments}", **how)


def run(node, user):
    return View.of(node.root(f"as-user {user} {RUN} probe"))


def running(node):
    return set(node.root("docker ps --format '{{.Names}}'").split())
