"""Gives the store a small disk of its own, which a scenario can fill, freeze or make read-only."""

import subprocess
import tempfile
from pathlib import Path

from harness import install

STORE = "/var/lib/gres"
DATABASE = f"{STORE}/gres.db"


def own_disk(node):
    with tempfile.TemporaryDirectory() as directory:
        image = Path(directory) / "disk"
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-m", "0", image, "16M"], check=True,
                       capture_output=True)
        install.upload(node, {"/var/tmp/store.img": image})
    node.defer(f"fsfreeze -u {STORE}; systemctl stop gresd; cp -a {STORE} /var/tmp/store; "
               f"umount -l {STORE}; rm -rf /var/tmp/store/{{lost+found,filler}} {STORE} "
               f"/var/tmp/store.img; mv /var/tmp/store {STORE}; systemctl start gresd")
    # Earlier scenarios can leave more free pages in the database than the disk holds.
    node.root(f"modprobe loop && systemctl stop gresd && sqlite3 {DATABASE} vacuum && "
              f"cp -a {STORE} /var/tmp/store && "
              f"mount -o loop /var/tmp/store.img {STORE} && mv /var/tmp/store/* {STORE} && "
              "rmdir /var/tmp/store && systemctl start gresd")


def sql(node, statement, **how):
    return node.root(f"sqlite3 -cmd '.timeout 20000' {DATABASE}", stdin=statement, **how).strip()


def await_stored(node):
    """Until the database has taken in every end."""
    node.wait_until("! compgen -G '/run/gres/outbox/*'")


def empty_journal(node):
    node.root("journalctl -q --rotate; sleep 2; journalctl -q --vacuum-time=1s; "
              "! journalctl -q GRES_EVENT=end | grep .")
