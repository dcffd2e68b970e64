"""Cockpit's PAM service: who gets in, and what its terminal can open."""

from harness import expect, in_mode, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA

from . import _cockpit
from ._cockpit import COCKPIT_DEB, Page, page_of
from ._leases import Command, leases, reserve

MODE = "none"
LAST = True
SUITES = _cockpit.SUITES
PAM_FILE = "/etc/pam.d/cockpit"


def expect_refusal(node, user, words):
    with Page(node, user) as page:
        page.try_login()
        expect.eventually(lambda: node.events(event="refuse", user=user, service="cockpit"),
                          "the refusal", 90)
        page.shows(words)
        expect.equal(page.count("iframe"), 0, "the pages")


def test_cockpit_that_comes_later_is_confined(node):
    node.root("dpkg --purge cockpit-ws", seconds=600)
    _cockpit.install(node)
    expect.contains(node.root(f"cat {PAM_FILE}"), "pam_gres.so", "ingroup hpcadmin")
    expect.contains(node.root("gres setup --json"), '"changed": false')

    node.policy("NoGrant=lease:gpu:tesla:1", "KillGrace=1s")
    Command(node, "alice", "--index=0").started().expect(GPUS[0])
    with page_of(node, "alice") as page:
        page.probe_terminal().expect(set())
        expect.equal([lease["kind"] for lease in leases(node).values()], ["run"], "the leases")
        lease = reserve(node, "alice", "--index=1")
        page.probe_terminal().expect(GPUS[1])
        node.root(f"gres release {lease}")
        page.probe_terminal().expect(set())


@long
def test_no_lease_is_needed_to_get_one(node):
    _cockpit.install(node)
    node.policy("NoGrant=deny", "KillGrace=1s", "Match User=bob Service=cockpit NoGrant=deny")
    expect.contains(node.refused("alice"), "no reservation")
    with page_of(node, "alice") as page:
        page.probe_terminal().expect(set())
        page.click("Reserve now")
        page.fill({"What": "gpu:tesla"})
        page.confirm("Reserve")
        by_ssh = node.probe("alice").expect(TESLA)
    with page_of(node, "alice") as page:
        page.probe_terminal().expect(TESLA, by_ssh.cpus)
        page.click("Release")
        page.shows("the ssh logins of alice", within="dialog")
        page.confirm("Release")
        page.shows("Nobody holds a lease")
        page.probe_terminal().expect(set())
    expect_refusal(node, "bob", "no reservation")


@long
@in_mode("slurm")
def test_under_slurm_it_is_a_login_like_ssh(node):
    _cockpit.install(node)
    slurm.submit(node, "alice", "--gres=gpu:a100:1")
    newest = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    for scope in ("auto", "job"):
        node.policy(f"Scope={scope}")
        with page_of(node, "alice") as page:
            page.probe_terminal().expect_like(newest)
    expect_refusal(node, "carol", "no running job")


@long
def test_setup_upgrades_and_undoing_cover_it(node):
    _cockpit.install(node)
    node.defer("gres setup --exempt hpcadmin")
    has_lines = f"grep -qs pam_gres.so {PAM_FILE}"
    node.root(f"cp {PAM_FILE} {SCRATCH}/with; gres setup --undo; ! {has_lines}")
    node.root(f"dpkg -i {COCKPIT_DEB} && ! {has_lines}", seconds=600)
    node.root(f"gres setup --exempt hpcadmin && cmp {PAM_FILE} {SCRATCH}/with")

    # As the last release leaves a node that has Cockpit.
    node.root(f"sed -i '/BEGIN pam_gres/,/END pam_gres/d' {PAM_FILE}")
    expect.contains(node.try_root("gres check").text, "what cockpit starts may be unconfined")
    node.root(f"dpkg -i /opt/node/pam-gres.deb && {has_lines}", seconds=600)
