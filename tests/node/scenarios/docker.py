"""Debian's Docker behind the proxy, and Podman."""

import json

import harness
from harness import expect, slurm
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._docker import ALL, RUN, docker, run, running, start
from ._leases import leases, refused, reserve

MODE = "none"
SUITES = ("containers",)
CURL = "curl -sS --unix-socket /run/docker.sock -H 'Content-Type: application/json'"


def findings(node):
    found = json.loads(node.try_root("gres check --json", seconds=300).out)["findings"]
    return {finding["code"]: finding for finding in found}


def test_containers_have_their_users_leases(node):
    start(node, proxy=False)
    node.policy("SharedMemory=300M")
    docker(node, "alice", "run -d --name old tools sleep infinity")
    run(node, "alice").expect_unconfined()
    before = findings(node)
    expect.contains(before["docker"]["fix"], "gres setup --docker")
    expect.contains(before["container-outside"]["cause"], "old")

    assert json.loads(node.root("gres setup --docker --json", seconds=300))["changed"]
    assert not json.loads(node.root("gres setup --docker --json", seconds=300))["changed"]
    expect.equal(running(node), {"old"}, "what runs after the setup")
    run(node, "bob").expect(set())
    lease = reserve(node, "alice", "--index=2 --mem=200M")
    cpus = set(node.probe("alice").widest)
    view = View.of(node.login("alice", f"{RUN} probe")).expect(TESLA, cpus)
    expect.contains(view.cgroup, "/user-1001.slice/user-1001-docker")
    View.of(docker(node, "alice", "run --rm --privileged -v /dev:/dev tools probe")).expect(TESLA)
    greedy = "run --rm tools busybox dd if=/dev/zero of=/dev/null count=1 bs=400M"
    expect.equal(node.try_root(f"as-user bob docker {greedy}").status, 137, "a container too large")
    docker(node, "admin", greedy)

    node.write(f"{SCRATCH}/app/compose.yaml",
               "services: {app: {image: tools, command: probe, privileged: true, "
               "network_mode: none, volumes: ['/dev:/dev']}}\n")
    View.of(docker(node, "alice", f"compose --project-directory {SCRATCH}/app up",
                   seconds=300)).expect(TESLA)
    docker(node, "alice", f"create --name later {ALL} tools probe")
    View.of(node.root("docker start -a later")).expect(TESLA)
    node.write("/etc/cron.d/probes", f"@reboot alice {RUN} probe >{SCRATCH}/cron\n")
    node.root("rm /run/crond.reboot; systemctl restart cron")
    node.wait_until(f"[ -s {SCRATCH}/cron ]", 120)
    View.of(node.root(f"cat {SCRATCH}/cron")).expect(TESLA)
    for user in "root", "admin":
        view = run(node, user).expect_unconfined()
        expect.contains(view.cgroup, "/system.slice/")

    node.root(f"gres release {lease}; gres setup --undo --docker")
    run(node, "alice").expect_unconfined()
    node.probe("alice").expect(set())
    expect.equal(running(node), {"old"}, "what runs after the undo")
    expect.equal(node.root("find /etc/systemd/system/docker.* /run/gres-docker -mindepth 1 "
                           "2>/dev/null; true"), "", "what the undo has left")


@harness.in_mode("slurm")
def test_containers_have_their_users_jobs(node):
    start(node)
    node.policy("KillGrace=1s")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1 --mem=200M")
    View.of(node.login("alice", f"{RUN} probe")).expect_like(job)
    View.of(node.root(f"as-user alice srun --jobid={job.id} --overlap sh -c \"{RUN} probe\"")
            ).expect_like(job)
    run(node, "bob").expect(set())
    fill = "as-user alice docker run --rm tools busybox dd if=/dev/zero of=/dev/null count=1 bs="
    node.root(f"{fill}50M")
    expect.equal(node.try_root(f"{fill}400M").status, 137, "a container over the job's memory")
    docker(node, "alice", f"run -d --name train {ALL} tools sh -c 'sleep infinity </dev/nvidia2'")
    expect.equal(running(node), {"train"})
    job.cancel()
    expect.eventually(lambda: not running(node), "the container ends with the job")


def test_streams_pass_as_without_the_proxy(node):
    start(node)
    shell = node.session("alice", terminal=True)
    shell.send("docker run --rm -it --name box -e PS1='box> ' tools sh\n")
    shell.expect("\nbox> ", 120)
    shell.send("echo $((6 * 7))\n")
    shell.expect("\n42\n")

    node.root(f"head -c 30M /dev/urandom >{SCRATCH}/big; systemctl restart gres-docker")
    digest = node.root(f"md5sum <{SCRATCH}/big").split()[0]
    docker(node, "alice", f"cp {SCRATCH}/big box:/big", seconds=400)
    for command in ["docker exec box md5sum /big", "docker cp box:/big - | tar -xO | md5sum",
                    f"docker exec -i box md5sum <{SCRATCH}/big"]:
        expect.contains(node.root(f"as-user alice {command}", seconds=400), digest)
    follower = node.session("alice", "docker logs -f box")
    follower.expect("\n42\n")
    shell.send("echo $((7 * 7)); exit 3\n")
    follower.expect("\n49\n")
    expect.equal(follower.wait(), 0, "the status of docker logs -f")
    shell.expect(r"alice@")
    shell.run("docker run -di --name echo tools sh >/dev/null")
    attached = node.session("alice", "docker attach echo")
    attached.send("echo $((8 * 8)); exit 5\n")
    attached.expect("\n64\n", 120)
    expect.equal(attached.wait(), 5, "the status of docker attach")

    node.write(f"{SCRATCH}/build/Dockerfile", "FROM tools\nRUN echo built >/mark\n")
    for kit in 0, 1:
        node.root(f"as-user alice env DOCKER_BUILDKIT={kit} docker build --network=none "
                  f"-t built{kit} {SCRATCH}/build", seconds=400)
        expect.equal(docker(node, "alice", f"run --rm built{kit} cat /mark"), "built\n")

    # One connection for three requests; curl counts the new ones.
    create = f"""--next {CURL.removeprefix('curl')} -w '%{{num_connects}}\\n' -o /dev/null \
        -d '{{"Image": "tools", "Cmd": ["true"]}}' http://d/containers/create?name=kept"""
    counts = node.root(f"as-user alice {CURL} -o /dev/null http://d/_ping {create}1 {create}2")
    expect.equal(counts.split(), ["0", "0"], "new connections")
    parents = node.root("docker inspect -f '{{.HostConfig.CgroupParent}}' kept1 kept2").split()
    expect.equal([parent[:16] for parent in parents], ["user-1001-docker"] * 2)


def test_the_proxy_refuses_and_has_no_privilege(node):
    start(node)
    result = node.try_root("as-user carol docker ps")
    expect.contains(result.err, "permission denied")
    status = node.root("cat /proc/$(systemctl show -P MainPID gres-docker)/status")
    uid, gid, group = node.root("id -u gres-docker; id -g gres-docker; "
                                "getent group docker | cut -d: -f3").split()
    fields = dict(line.split(":", 1) for line in status.splitlines())
    assert uid != "0" and set(fields["Uid"].split()) == {uid}, status
    assert set(fields["Groups"].split()) <= {gid, group} and int(fields["CapBnd"], 16) == 0, status

    def refusal(user, command):
        result = node.try_root(f"as-user {user} {command}", seconds=300)
        expect.equal(node.root("docker ps -aq"), "", "what was created")
        return result.text

    expect.contains(refusal("alice", f"{CURL} -d '{{' http://d/containers/create"), "not a JSON")
    expect.contains(refusal("alice", "docker create --cgroup-parent=system.slice tools true"),
                    "leave out --cgroup-parent")

    # Each of bob's connections stalls in the middle of a creation.
    stall = ("import signal, socket\n"
             "held = [socket.socket(socket.AF_UNIX) for _ in range(513)]\n"
             "for each in held: each.connect('/run/docker.sock')\n"
             "for each in held[:512]: each.send(b'POST /containers/create HTTP/1.1\\r\\n')\n"
             "print(held[512].recv(999), flush=True); signal.pause()")
    node.write(f"{SCRATCH}/stall.py", stall)
    staller = node.session("bob", f"python3 {SCRATCH}/stall.py")
    staller.expect("too many connections", 300)
    run(node, "alice").expect(set())
    node.root("systemctl stop user-1002.slice")
    node.wait_until("! pgrep -x gres-docker | sed 1d | grep .", 120)

    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    node.root("systemctl mask --runtime --now gresd")
    expect.contains(refusal("alice", "docker create tools true"), "could not be fenced", "gresd")
    run(node, "admin").expect_unconfined()


def test_http2_is_refused_by_name(node):
    start(node)
    creation = """-d '{"Image": "tools", "Cmd": ["true"]}' http://d/containers/create"""
    assert node.try_root(f"as-user alice {CURL} --http2-prior-knowledge {creation}").status
    expect.equal(node.root("docker ps -aq"), "", "what was created")
    node.wait_until(f"journalctl -u gres-docker --cursor='{node.cursor}' | "
                    "grep 'uid 1001: the proxy does not pass HTTP/2'")
    # This only offers an upgrade, which Docker ignores.
    expect.contains(node.root(f"as-user alice {CURL} --http2 {creation}?name=box"), '"Id"')
    expect.contains(node.root("docker inspect -f '{{.HostConfig.CgroupParent}}' box"), "user-1001")


def nameless_uids_are_fenced(node):
    """A CI job's container, whose uid has no account, starts another through the socket."""
    job = ("run --rm --user 4321 --group-add $(stat -c %g /run/docker.sock) -v /usr:/usr:ro "
           "-v /usr/lib:/lib:ro -v /usr/lib64:/lib64:ro -v /run/docker.sock:/var/run/docker.sock "
           f"tools /usr/bin/{RUN} probe")
    view = View.of(docker(node, "root", job, seconds=300)).expect(set())
    expect.contains(view.cgroup, "/user-4321.slice/")
    view = View.of(docker(node, "alice", job, seconds=300)).expect(TESLA)
    expect.contains(view.cgroup, "/user-1001.slice/")
    node.root("gres fence --docker && gres status")


def test_a_uid_without_a_name_beside_leases(node):
    start(node)
    reserve(node, "alice", "--index=2")
    nameless_uids_are_fenced(node)


@harness.in_mode("slurm")
def test_a_uid_without_a_name_beside_jobs(node):
    start(node)
    slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    nameless_uids_are_fenced(node)


def test_the_cgroupfs_driver_is_named(node):
    start(node)
    run(node, "alice").expect(set())
    node.defer("systemctl restart docker")
    settings = json.loads(node.root("cat /etc/docker/daemon.json"))
    node.write("/etc/docker/daemon.json",
               json.dumps({**settings, "exec-opts": ["native.cgroupdriver=cgroupfs"]}))
    node.root("systemctl restart docker", seconds=300)
    expect.equal(findings(node)["docker-driver"]["severity"], "error")
    for command in "gres setup --docker", f"as-user alice {RUN} probe":
        result = node.try_root(command, seconds=300)
        assert result.status, f"{command} succeeded"
        expect.contains(result.text, "cgroup driver cgroupfs")


def test_a_restart_of_docker_or_its_socket_keeps_the_proxy(node):
    start(node)
    node.root("systemctl restart docker.socket docker.service", seconds=300)
    run(node, "alice").expect(set())
    node.root("ln -f /run/gres-docker/daemon.sock /run/docker.sock")
    expect.contains(node.try_root("gres check --quiet").out, "does not lead to the proxy")
    node.root("gres setup --docker", seconds=300)
    run(node, "alice").expect(set())


def test_a_plain_undo_takes_the_proxy_back_too(node):
    start(node)
    run(node, "alice").expect(set())
    node.defer("gres setup --exempt hpcadmin")
    node.root("gres setup --undo", seconds=300)
    expect.contains(run(node, "alice").expect_unconfined().cgroup, "/system.slice/")
    expect.equal(node.root("systemctl show -P ActiveState gres-docker.socket"), "inactive\n")


def test_a_daemon_that_makes_its_own_socket_is_refused(node):
    start(node, proxy=False)
    node.defer("systemctl daemon-reload; systemctl restart docker")
    node.write("/run/systemd/system/docker.service.d/own.conf",
               "[Service]\nExecStart=\nExecStart=dockerd -H unix:///run/docker.sock\n")
    node.defer("systemctl stop docker docker.socket")
    node.root("systemctl daemon-reload; systemctl restart docker", seconds=300)
    result = node.try_root("gres setup --docker", seconds=300)
    assert result.status, result.text
    expect.contains(result.text, "-H fd://")
    run(node, "alice").expect_unconfined()


def test_the_end_of_a_lease_ends_its_containers(node):
    start(node)
    node.policy("KillGrace=61s")  # which takes several workers, and outlasts the holder
    first, _ = reserve(node, "alice", "--index=0"), reserve(node, "alice", "--index=2")
    for name, file in [("train", "nvidia0"), ("other", "nvidia2"), ("database", "null")]:
        docker(node, "alice", f"run -d --name {name} {ALL} tools sleep infinity")
        docker(node, "alice", f"exec {name} hold /dev/{file}")

    expect.eventually(lambda: {(each["container"], each["user"], *each["files"])
                               for each in node.status()["containers"]} ==
                      {("train", "alice", "/dev/nvidia0"), ("other", "alice", "/dev/nvidia2")},
                      "gres status names the containers")
    expect.contains(node.root("as-user bob gres status"), "CONTAINER", "train")
    node.root(f"gres release {first}")
    expect.equal(running(node), {"train", "other", "database"}, "what runs during the grace")
    expect.eventually(lambda: running(node) == {"other", "database"}, "only one ends", 120)
    View.of(docker(node, "alice", "exec other probe")).expect(TESLA)


def test_podman(node):
    start(node, proxy=False)
    node.policy("KillGrace=1s", "SharedMemory=300M")
    shell = node.session("carol")
    shell.run("podman import /var/lib/node/tools.tar tools", seconds=300)
    podman = "podman run --rm --network=none -v /dev:/dev localhost/tools"
    View.of(shell.run(f"gres run --index=2 -- {podman} probe", seconds=300)).expect(TESLA)
    fill = f"{podman} busybox dd if=/dev/zero of=/dev/null count=1"
    shell.run(f"{fill} bs=100M 2>&1", seconds=300)
    shell.run(f"{fill} bs=400M 2>&1", status=137, seconds=300)
    refused(node, "carol", "run -G1 -- podman run -d tools", 125, "leave out -d", "gres reserve")
    refused(node, "carol", "submit -G1 -- docker run -dit tools", 125, "leave out -d")
    expect.eventually(lambda: not leases(node), "no lease is left")

    lease = shell.run("gres reserve --index=1 2>/dev/null").strip()
    name = shell.run(podman.replace("--rm", "--rm -d") + " sh -c 'hold /dev/nvidia1; sleep 999'",
                     seconds=300).split()[-1][:12]
    expect.eventually(lambda: [(each["container"], each["user"], set(each["files"]))
                               for each in node.status()["containers"]] ==
                      [(name, "carol", GPUS[1])], "gres status names the container")
    node.root(f"gres release {lease}")
    expect.eventually(lambda: not shell.run("podman ps -q 2>/dev/null"), "the container ends", 90)


def test_a_container_that_restarts_at_boot_is_fenced(node):
    start(node)
    reserve(node, "alice", "--index=2")
    for user in "alice", "bob":
        docker(node, user, f"run -d --restart=always --name {user} {ALL} tools "
                           "sh -c 'probe; sleep infinity'")
    node.defer("systemctl disable docker")
    node.root("systemctl enable docker")
    node.reboot()
    node.root("systemctl start docker", seconds=400)
    for user, files in [("alice", TESLA), ("bob", set())]:
        views = expect.eventually(lambda: View.all_in(node.root(f"docker logs {user}"))[1:],
                                  f"{user}'s container starts again", 120)
        views[0].expect(files)
    run(node, "alice").expect(TESLA)
    assert not {"container-outside", "container-unfenced", "docker-proxy"} & set(findings(node))
