"""The life of pam-gres-docker, and the upgrade from the release that had the proxy in pam-gres."""

from harness import expect
from harness.image import TREE
from harness.install import MODULE_DIRECTORY, NODE_DEB, NODE_DOCKER_DEB, upload
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._docker import ALL, RUN, docker, run, running, start
from ._leases import reserve
from ._store import STORE
from .upgrade import LAST_RELEASE

MODE = "none"
SUITES = ("containers",)
LAST = True

SLOW = 600
APT = "DEBIAN_FRONTEND=noninteractive apt-get -y"
BOTH = f"{NODE_DEB} {NODE_DOCKER_DEB}"
PURGE = "dpkg --purge pam-gres-docker pam-gres"
STEPS = "/usr/libexec/pam-gres"
ADVICE = "is now the package pam-gres-docker"


def start_without_packages(node):
    node.root("/opt/node/start-docker", seconds=400)
    node.defer(f"docker ps -aq | xargs -r docker rm -f; {PURGE}; dpkg -i {BOTH} && "
               "/opt/node/mode none")
    node.root(f"{PURGE}; rm -rf {STORE}", seconds=SLOW)


def set_up(node):
    node.root("gres setup --scheduler=none --exempt hpcadmin --docker", seconds=SLOW)


def start_from_the_release(node):
    upload(node, {"/opt/node/released.deb": TREE / f"build/released/{LAST_RELEASE}.deb"})
    start_without_packages(node)
    node.root("dpkg -i /opt/node/released.deb", seconds=SLOW)
    expect.equal(node.root("gres --version"), "gres 0.1.0\n")
    set_up(node)
    reserve(node, "alice", "--index=2")
    docker(node, "alice", f"run -d --name old {ALL} tools sleep infinity")


def expect_proxy(node, program):
    expect.equal(node.root("gres --version"), "gres 0.2.0\n")
    run(node, "alice").expect(TESLA)
    run(node, "bob").expect(set())
    expect.equal(node.root("readlink /proc/$(systemctl show -P MainPID gres-docker)/exe"),
                 f"{STEPS}/{program}\n", "the proxy that runs")


def expect_new_proxy(node):
    expect_proxy(node, "gres-docker")
    left = node.try_root(f"ls -d {STEPS}/old-proxy /etc/systemd/system/gres-docker.*").out
    expect.equal(left, "", "what is left of the old proxy")


def expect_plain_docker(node):
    expect.contains(run(node, "bob").expect_unconfined().cgroup, "/system.slice/")
    node.root("systemctl restart docker.socket docker", seconds=300)
    run(node, "bob").expect_unconfined()


def test_a_clean_node_gets_one_package_and_then_the_other(node):
    start_without_packages(node)
    node.root(f"{APT} install {NODE_DEB}", seconds=SLOW)
    linked = node.root(f"ldd /usr/bin/gres /usr/sbin/gresd {STEPS}/gres-* "
                       f"{MODULE_DIRECTORY}/pam_gres.so; dpkg-query -Wf '${{Depends}}' pam-gres")
    assert "http" not in linked, linked
    for options in "--docker", "--docker --offline":
        result = node.try_root(f"gres setup --exempt hpcadmin {options}", seconds=300)
        assert result.status, result.text
        expect.contains(result.err, "install the package pam-gres-docker")
    node.root("gres setup --scheduler=none --exempt hpcadmin", seconds=300)
    node.probe("alice", "gres run --index=0 --").expect(GPUS[0])

    node.root(f"{APT} install {NODE_DOCKER_DEB}", seconds=SLOW)
    run(node, "bob").expect_unconfined()
    set_up(node)
    View.of(node.login("alice", f"gres run --index=2 -- {RUN} probe")).expect(TESLA)
    run(node, "bob").expect(set())


def test_removing_the_proxy_gives_the_socket_back(node):
    start(node)
    node.defer(f"dpkg -i {NODE_DOCKER_DEB}")
    docker(node, "bob", f"run -d --name box {ALL} tools sleep infinity")
    node.root("dpkg --remove pam-gres-docker", seconds=SLOW)
    expect.equal(running(node), {"box"})
    View.of(docker(node, "bob", "exec box probe")).expect(set())
    node.probe("bob").expect(set())
    expect_plain_docker(node)


def test_apt_upgrade_brings_the_proxy(node):
    start_from_the_release(node)
    node.root(f"mkdir {SCRATCH}/lists {SCRATCH}/debs && cd {SCRATCH}/debs && cp {BOTH} . && "
              'for deb in *.deb; do dpkg-deb -f $deb; echo "Filename: ./$deb"; '
              'stat -c "Size: %s" $deb; echo SHA256: $(sha256sum <$deb | tr -d -); echo; '
              f"done >Packages && echo deb [trusted=yes] file:$PWD ./ >{SCRATCH}/sources.list")
    apt = (f"apt -y -o Dir::Etc::SourceList={SCRATCH}/sources.list -o Dir::Etc::SourceParts=- "
           f"-o Dir::State::Lists={SCRATCH}/lists")
    said = node.root(f"export DEBIAN_FRONTEND=noninteractive; {apt} update && {apt} upgrade 2>&1",
                     seconds=SLOW)
    assert ADVICE not in said, said
    expect_new_proxy(node)
    View.of(docker(node, "alice", "exec old probe")).expect(TESLA)


def test_an_upgrade_of_one_package_keeps_the_old_proxy(node):
    start_from_the_release(node)
    # In a larger upgrade, other packages have systemd reload between these two steps.
    node.root(f"dpkg --unpack {NODE_DEB} && systemctl daemon-reload", seconds=SLOW)
    run(node, "bob").expect(set())
    expect.contains(node.root("dpkg --configure pam-gres 2>&1", seconds=SLOW), ADVICE)
    expect.contains(node.try_root("gres setup --docker", seconds=300).err, "pam-gres-docker")
    View.of(docker(node, "alice", "exec old probe")).expect(TESLA)

    node.reboot()
    node.root("systemctl start docker", seconds=400)
    expect_proxy(node, "old-proxy/gres-docker")
    expect.contains(node.root("cat /proc/$(systemctl show -P MainPID gres-docker)/maps"),
                    "old-proxy/libhttp_parser")
    node.root(f"dpkg -i {NODE_DOCKER_DEB}", seconds=SLOW)
    expect_new_proxy(node)


def test_the_rpms(node):
    """Debian's libpam finds the module through a link."""
    link = f"{MODULE_DIRECTORY}/pam_gres.so"
    old, new, proxy = (f"{SCRATCH}/{name}.rpm" for name in ("old", "new", "proxy"))
    upload(node, {old: TREE / f"build/released/{LAST_RELEASE}.rpm",
                  new: TREE / "build/pam-gres.rpm", proxy: TREE / "build/pam-gres-docker.rpm"})
    start_without_packages(node)
    node.defer(f"rpm -qa | xargs -r rpm -e --nodeps; rm -f {link}")

    def install_release():
        node.root(f"rpm -i --nodeps {old} && ln -sf /usr/lib64/security/pam_gres.so {link}",
                  seconds=SLOW)
        set_up(node)
        reserve(node, "alice", "--index=2")

    install_release()
    expect.contains(node.root(f"rpm -U --nodeps {new} 2>&1", seconds=SLOW), ADVICE)
    node.root("systemctl restart docker.socket docker", seconds=300)
    expect_proxy(node, "old-proxy/gres-docker")
    node.root("rpm -e --nodeps pam-gres", seconds=SLOW)
    node.root(f"[ ! -e {STEPS} ] && rm -r {STORE}")
    run(node, "bob").expect_unconfined()

    install_release()
    node.root(f"rpm -U --nodeps {proxy} {new}", seconds=SLOW)
    expect_new_proxy(node)
    node.root("rpm -e --nodeps pam-gres-docker", seconds=SLOW)
    node.probe("bob").expect(set())
    expect_plain_docker(node)
