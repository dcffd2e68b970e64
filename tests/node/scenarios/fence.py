"""Work that another daemon starts: gres run --fence, and gres fence."""

from harness import expect
from harness.layout import TESLA
from harness.view import View

from ._leases import refused, reserve, run

MODE = "none"


def forget(node, uid):
    """As after a boot: no record, and no limit on the slice."""
    node.root(f"systemctl stop user-{uid}.slice; systemctl revert user-{uid}.slice; "
              f"rm -rf /run/gres/users/{uid}")


def test_a_user_who_has_not_logged_in(node):
    in_slice = "systemd-run --quiet --scope --uid=dave --slice={} probe"
    forget(node, 1004)
    View.of(node.root(in_slice.format("user-1004.slice"))).expect_unconfined()
    forget(node, 1004)
    View.of(node.root(in_slice.format("$(gres fence dave)"))).expect(set())
    forget(node, 1004)
    expect.contains(run(node, "dave", "--fence").expect(set()).cgroup, "/user-1004.slice/")
    reserve(node, "dave", "--index=2")
    run(node, "dave", "--fence").expect(TESLA)
    run(node, "admin", "--fence").expect_unconfined()
    refused(node, "dave", "run --fence -G1 probe", 125, "--fence goes with no")
    refused(node, "dave", "fence alice", 1, "only root")
