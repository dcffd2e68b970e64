"""Taking a device back needs only the records, and ends nothing but its holders."""

import time

from harness import expect, in_mode, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA, UIDS

from ._common import QUICK_KILL, Work
from ._leases import Command, await_no_lease, leases, refused, reserve, run

MODE = "none"


def hang_groups_of(node, user):
    node.preserve("/etc/nsswitch.conf", "/usr/lib/libnss_hang.so.2", f"/run/hang.{user}")
    node.root("cp /opt/node/libnss_hang.so.2 /usr/lib && "
              f"sed -i '/^group:/s/$/ hang/' /etc/nsswitch.conf && touch /run/hang.{user}")
    expect.equal(node.try_root(f"timeout 1 id {user}").status, 124, "the status of a lookup")


@in_mode("slurm")
def test_while_the_users_groups_hang(node):
    node.policy(QUICK_KILL)
    work = Work(node)
    hang_groups_of(node, "alice")
    node.root("systemctl kill --signal=HUP gresd")

    node.root(f"scancel {work.job.id}")
    work.job.ended(30)  # a hook that waited for the lookup would take 100 s
    work.expect_gone()
    bobs = slurm.submit(node, "bob", "--gres=gpu:tesla:1")
    node.probe("bob").expect(TESLA).expect_like(bobs)


def test_a_file_that_returns_with_another_number(node):
    node.policy(QUICK_KILL)
    lease = reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    holder = shell.hold("/dev/nvidia2")
    driver = node.root("fake_driver moved:195:9 >/dev/null 2>&1 && pgrep -n fake_driver").strip()
    node.defer(f"kill {driver}; rm /dev/nvidia2; mknod -m 666 /dev/nvidia2 c 195 2; "
               "await 20 'grep -q nvidia2.*195:2 /run/gres/node'")
    node.root("udevadm settle; mv /dev/moved /dev/nvidia2; chmod 666 /dev/nvidia2")
    expect.eventually(lambda: shell.probe().gres == TESLA, "the new number opens")

    node.root(f"gres release {lease}")
    expect.equal(node.alive(holder), set(), "holders of the old number")
    shell.probe().expect(set())


def test_a_stray_closes_only_its_own_slice(node):
    node.defer("pkill -u carol hold")
    node.root("as-user carol sh -c 'hold /dev/nvidia-caps/nvidia-cap21 3</dev/nvidia3'")
    run(node, "alice", "-I -G 1g.5gb:1").expect(GPUS[4])
    await_no_lease(node)
    refused(node, "alice", "run -I -G 1g.5gb:2 probe", 125, "(hold) without a lease")


def test_a_damaged_record_keeps_its_limits_and_stops_nobody(node):
    node.policy(QUICK_KILL)
    command = Command(node, "alice", "-G tesla:1 -t 1h")
    lease = command.started().env["GRES_GRANT"]
    before = leases(node)[lease]
    node.root(rf"printf 'Version=1\nGrant \x1a\n' >/run/gres/users/{UIDS['alice']}/grant.{lease}")

    refused(node, "bob", "run -I -G tesla:1 probe", 125, f"alice ({lease}); expected within")
    run(node, "bob", "-I -G a100:1").expect(GPUS[0])
    after = leases(node)[lease]
    expect.equal((after["kind"], after["end"]), ("run", before["end"]), "its kind and end")
    command.kill()
    await_no_lease(node)


@long
def test_very_many_descriptors(node):
    node.policy(QUICK_KILL)
    lease = reserve(node, "alice", "-G a100:1")
    shell = node.session("alice")
    hoarders = [int(shell.run("hoard 300000")) for _ in range(2)]
    holder = shell.hold("/dev/nvidia0")
    node.defer("pkill -u carol 'hold|hoard'; true")
    node.root("as-user carol hold /dev/nvidia2")

    # alice's fence never had these, so her descriptors neither hide carol's nor cost a search.
    refused(node, "bob", "run -I -G tesla:1 probe", 125, "(hold) without a lease")
    run(node, "bob", "-I -G a100:1").expect(GPUS[1])
    expect.equal(node.status()["strays_cut_off"], None, "why the search was cut off")

    # Whether her own release finishes its search depends on the host. It kills nothing unseen.
    released = node.try_root(f"gres release {lease}", seconds=200)
    assert released.status == 0 or "could not all be searched" in released.err, released.text
    expect.equal(node.alive(holder, *hoarders), set(hoarders), "what lives on")
    shell.probe().expect(set())
    node.root(f"kill {' '.join(map(str, hoarders))}")
    await_no_lease(node, lease)

    # Outside any fence they have to be searched, and there is no time for that.
    node.root("ulimit -Hn 500000; for _ in $(seq 12); do as-user carol hoard 490000; done",
              seconds=400)
    status = node.status()
    expect.contains(status["strays_cut_off"], "the time ran out")
    expect.equal([stray["command"] for stray in status["strays"]], ["hold"], "the strays")
    refused(node, "bob", "run -I -G a100:1 probe", 125, "was cut off")


def test_files_that_do_not_read_lift_no_fence(node):
    reserve(node, "alice", "-G tesla:1")
    shell = node.session("alice")
    shell.probe().expect(TESLA)
    log = f"{SCRATCH}/strace"
    node.defer("pkill strace; true")
    node.root("strace -f -P /etc/pam.d -e inject=openat:error=EMFILE "
              f"-p $(systemctl show -P MainPID gresd) &>{log} & await 30 'grep -q attached {log}'")

    node.root("systemctl kill --kill-who=main --signal=HUP gresd")
    expect.eventually(lambda: any("/etc/pam.d: Too many open files" in entry["MESSAGE"]
                                  for entry in node.journal("-t gresd")), "gresd says so")
    time.sleep(3)  # for a fence that should not move
    shell.probe().expect(TESLA)
    assert node.status()["enforcing"], "the node passes for one that is not set up"
