"""Brings the node up to date with the tree: guest files, tools and the package."""

import hashlib
import io
import tarfile

from .image import BUILD, TREE

DEB = BUILD / "pam-gres.deb"
NODE_DEB = "/opt/node/pam-gres.deb"
DOCKER_DEB = BUILD / "pam-gres-docker.deb"
NODE_DOCKER_DEB = "/opt/node/pam-gres-docker.deb"
PAGE_DEB = BUILD / "pam-gres-cockpit.deb"
NODE_PAGE_DEB = "/opt/node/pam-gres-cockpit.deb"
MODULE_DIRECTORY = "/lib/x86_64-linux-gnu/security"


def digest(files):
    return hashlib.sha256(b"".join(path.read_bytes() for path in files.values())).hexdigest()


def upload(node, files):
    """Copies {path on the node: path here}. tar unlinks first, so running programs are safe."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for target, source in files.items():
            tar.add(source, target.lstrip("/"))
    node.root("tar -xm --no-same-owner --no-same-permissions -C /", stdin=archive.getvalue())


def support_files(node):
    files = {f"/opt/node/{path.name}": path for path in sorted(TREE.glob("tests/node/guest/*"))}
    files["/opt/node/key"] = (node.machine.directory / "key").resolve()
    if PAGE_DEB.exists():
        files[NODE_PAGE_DEB] = PAGE_DEB
    for path in sorted(BUILD.glob("tools/*")):
        if path.suffix != ".d":
            files[f"{'/opt/node' if path.suffix else '/usr/local/bin'}/{path.name}"] = path
    return files


def packages(node):
    """Only the node that has Docker gets the proxy, so the others show that it is not needed."""
    return {NODE_DEB: DEB} | ({NODE_DOCKER_DEB: DOCKER_DEB} if node.suite == "containers" else {})


def install_package(node):
    print("Installing the package", flush=True)
    node.root(f"[ ! -e /var/lib/node/dirty ] || /opt/node/reset; rm -f /var/lib/node/mode; "
              f"dpkg -i --force-confnew {' '.join(packages(node))}", seconds=600)


def update(node):
    """Does only what is out of date, so a push lasts until the package is built again."""
    stamps = node.try_root("cat /var/lib/node/*.stamp").out
    steps = [("support", support_files(node), lambda _: node.root("/opt/node/provision"))]
    if DEB.exists():
        steps.append(("package", packages(node), install_package))
    for name, files, finish in steps:
        stamp = digest(files)
        if stamp not in stamps:
            upload(node, files)
            finish(node)
            node.root(f"echo {stamp} >/var/lib/node/{name}.stamp")


def push(node, build):
    """Replaces the installed programs with those of a build directory."""
    if NODE_DOCKER_DEB in packages(node):
        upload(node, {"/usr/libexec/pam-gres/gres-docker": build / "gres-docker"})
    upload(node, {"/usr/bin/gres": build / "gres", "/usr/sbin/gresd": build / "gresd",
                  "/usr/libexec/pam-gres/gres-slurm-hook": build / "gres-slurm-hook",
                  "/usr/libexec/pam-gres/gres-admin": build / "gres-admin",
                  f"{MODULE_DIRECTORY}/pam_gres.so": build / "pam_gres.so"})
    node.root("systemctl reset-failed; systemctl restart gresd")
