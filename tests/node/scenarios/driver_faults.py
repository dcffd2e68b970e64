"""A driver that is slow, unloaded or half upgraded, and GPUs that are sick."""

import json
import time

from harness import expect, in_mode, long, slurm
from harness.layout import GPUS, SCRATCH, TESLA

from ._driver import DRIVER, STATE, load_driver, set_facts, work
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run, submit
from ._metrics import metrics
from .autodetect import fake_gpus, slurm_conf_with

MODE = "none"

COMPUTE = "gpu_work 0 >/dev/null; made=$?; echo $GRES_GPUS; exit $made"


def findings(node):
    return {finding["code"]: finding
            for finding in json.loads(node.try_root("gres check --json").out)["findings"]}


def outcomes(node, runs):
    """The exit status and the output of each of alice's runs."""
    return [(gres(node, "alice", f"wait {run}").status, gres(node, "alice", f"logs {run}").out)
            for run in runs]


def start_as_after_a_boot(node):
    node.root("systemctl stop gresd; rm -f /run/gres/{drivers*,inventory,node}; "
              "systemctl start gresd")


def expect_the_queue_to_wait_out(node, break_driver, mend_driver, *words):
    lease = reserve(node, "bob", "-G tesla:1")
    shell = node.session("bob")
    training, = work(shell, "0")
    break_driver()

    runs = [submit(node, "alice", "-G a100:1", COMPUTE) for _ in range(3)]
    waiting = Command(node, "carol", "-G a100:1", then="true").waits(words[0])
    refused(node, "alice", "run -I -G a100:1 probe", 125, *words)
    run(node, "alice", "-I -c1").expect(set())
    node.probe("alice").expect(set())
    node.probe("bob").expect(TESLA)
    expect.contains(node.root("as-user alice gres status"), *words)
    found = findings(node)
    expect.equal([code for code in found if found[code]["severity"] == "error"], ["driver-down"],
                 "the errors")
    expect.contains(found["driver-down"]["cause"] + found["driver-down"]["fix"], *words)
    expect.equal(metrics(node)["gres_driver_down"], 1, "the metric")
    expect.equal(list(leases(node)), [lease], "the leases")
    expect.equal(node.alive(training), {training}, "the work that was running")

    mend_driver()
    expect.equal(node.status()["driver_problem"], None, "the problem")
    expect.equal([status for status, _ in outcomes(node, runs)], [0] * 3, "the runs' statuses")
    assert waiting.started().gres in (GPUS[0], GPUS[1]), "carol's command got no A100"


def test_a_library_at_odds_with_its_module(node):
    load_driver(node)
    expect_the_queue_to_wait_out(node, lambda: set_facts(node, mismatch=1),
                                 lambda: set_facts(node, mismatch=None),
                                 "different versions", "reboot, or reload the driver")


@long
def test_an_unloaded_driver(node):
    load_driver(node)
    expect_the_queue_to_wait_out(node, lambda: node.root(f"mv {DRIVER} {DRIVER}.away"),
                                 lambda: node.root(f"mv {DRIVER}.away {DRIVER}"),
                                 "is not loaded", "modprobe nvidia")


@long
def test_a_login_that_would_take_a_lease_gets_in_without_its_gpu(node):
    load_driver(node)
    node.policy("NoGrant=lease:gpu:tesla:1")
    node.probe("alice").expect(TESLA)
    await_no_lease(node)
    set_facts(node, mismatch=1)
    node.probe("alice").expect(set())


@long
def test_a_reservation_follows_its_gpu_through_a_reload(node):
    load_driver(node)
    reserve(node, "alice", "--index=0")
    node.root(f"mv {DRIVER} {DRIVER}.away; gres status >/dev/null; "
              f"sed -i '/^Device Minor/y/01/10/' {DRIVER}.away/gpus/0000:0[12]:00.0/information; "
              f"sed -i 's/^gpu 0 /gpu x /; s/^gpu 1 /gpu 0 /; s/^gpu x /gpu 1 /' {STATE}/devices; "
              f"mv {DRIVER}.away {DRIVER}")
    run(node, "bob", "-I --index=1").expect(GPUS[0])
    node.probe("alice").expect(GPUS[1])


@long
def test_a_reservation_does_not_get_the_gpu_that_took_its_number(node):
    load_driver(node)
    reserve(node, "alice", "--index=0")
    reserve(node, "bob", "--index=1")
    node.root(f"mv {DRIVER} {DRIVER}.away; gres status >/dev/null; cd {DRIVER}.away/gpus; "
              "rm -r 0000:01:00.0; sed -i '/^Device Minor/y/1/0/' 0000:02:00.0/information; "
              f"sed -i '/^gpu 0 /d; s/^gpu 1 /gpu 0 /' {STATE}/devices; mv {DRIVER}.away {DRIVER}")
    run(node, "carol", "-I -G tesla:1")
    assert GPUS[0] <= node.probe("bob").gres, "bob's GPU is closed to him"
    assert not GPUS[0] & node.probe("alice").gres, "bob's GPU opens for alice"


@long
def test_a_slow_driver_lets_no_sick_gpu_eat_the_queue(node):
    load_driver(node)
    node.policy("KillGrace=1s")
    other = reserve(node, "bob", "--index=1")
    stubborn, = work(node.session("bob"), "-s 0")
    gate = f"{SCRATCH}/gate"
    submit(node, "alice", "--index=0", f"until [ -e {gate} ]; do sleep 1; done; exit 1")
    runs = [submit(node, "alice", "-G a100:1", COMPUTE) for _ in range(2)]
    set_facts(node, slow=4)
    node.root(f"gres status; echo 1 >{STATE}/recovery.0; touch {gate}")
    node.wait_until("gres status | grep -q 'has yet to say'")

    node.root(f"gres release {other}")
    expect.equal(node.alive(stubborn), set(), "what outlived its lease")
    set_facts(node, slow=None)
    expect.equal(outcomes(node, runs), [(0, "1\n")] * 2, "the runs")


@long
def test_a_driver_that_takes_40_seconds(node):
    load_driver(node, slow=10)
    start_as_after_a_boot(node)
    node.probe("bob").expect(set())
    expect.contains(node.status()["driver_problem"], "may still be starting")
    runs = [submit(node, "alice", "-G tesla:1", COMPUTE)]
    expect.equal(outcomes(node, runs), [(0, "2\n")], "the run")

    expect.equal(node.status()["gres"][0]["load"], 0, "the load, from the late answer")
    expect.contains(findings(node)["driver-slow"]["fix"], "nvidia-persistenced")
    node.probe("bob").expect(set())


@long
@in_mode("slurm")
def test_under_autodetect(node):
    def expect_logins():
        expect.equal([node.probe(user).gres & (GPUS[0] | GPUS[1]) for user in ("bob", "alice")],
                     [set(), GPUS[0]], "what bob and the job's owner can open")

    load_driver(node, autodetect=False)
    slurm.reconfigure(node, {"slurm.conf": slurm_conf_with(node, "Gres=gpu:a100:2"),
                             "gres.conf": "AutoDetect=nvml\n", "fake_gpus.conf": fake_gpus(0, 1)})
    node.policy("Match User=bob NoGrant=shared")
    slurm.submit(node, "alice", "--gres=gpu:1")
    set_facts(node, slow=8)
    start_as_after_a_boot(node)
    expect_logins()
    node.wait_until("grep -q ^Gres /run/gres/inventory", seconds=120)

    # Now slurmd -G finds nothing.
    node.write("/etc/slurm/fake_gpus.conf", "")
    set_facts(node, slow=None, mismatch=1)
    expect.eventually(lambda: "different versions" in node.try_root("gres check --quiet").out,
                      "the health check fails")
    node.wait_until("grep -q Awaits= /run/gres/inventory")
    expect_logins()


def test_a_sick_gpu_eats_no_queue_and_returns_by_itself(node):
    load_driver(node, ecc_1=3)
    gate = f"{SCRATCH}/gate"
    first = [submit(node, "alice", f"--index={index}", f"until [ -e {gate} ]; do sleep 1; done")
             for index in (0, 1)]
    runs = [submit(node, "alice", "-G a100:1", COMPUTE) for _ in range(3)]
    node.root(f"echo 1 >{STATE}/recovery.0; touch {gate}")
    expect.equal(outcomes(node, first + runs), [(0, "")] * 2 + [(0, "1\n")] * 3, "the runs")

    sick, warned = node.status()["gres"][:2]
    expect.equal((sick["outage"]["state"], sick["free"]), ("sick", 0), "GPU 0")
    expect.equal((warned["outage"], warned["ecc_errors"]), (None, 3), "GPU 1")
    expect.contains(node.root("gres status"), "needs a reset", "3 uncorrected ECC errors")
    measured = metrics(node)
    expect.equal([measured['gres_out_of_service{name="gpu",index="0",type="a100",state="sick"}'],
                  measured['gres_gpu_ecc_errors_total{name="gpu",index="1",type="a100"}']],
                 [1, 3], "the metrics")
    waiting = Command(node, "bob", "--index=0").waits("gpu 0 is sick")
    set_facts(node, recovery_0=0)
    node.root("systemctl kill -s HUP --kill-who=main gresd")  # in place of the minute's wait
    waiting.started().expect(GPUS[0])


@long
def test_a_sick_card_takes_its_slices_and_returns_within_a_minute(node):
    load_driver(node, fabric_3=2)
    waiting = Command(node, "bob", "-G 1g.5gb:1").waits("fabric is not ready")
    set_facts(node, fabric_3=3)
    node.wait_until(f"grep -q '\"probe\":' {waiting.log}", seconds=90)
    assert "/dev/nvidia3" in waiting.started().gres, "the command got no slice"


@long
@in_mode("slurm")
def test_the_health_check_fails_for_a_sick_gpu(node):
    load_driver(node, autodetect=False, ecc_2=5)
    expect.equal(node.try_root("gres check --quiet"), (0, "", ""), "the check with only ECC errors")
    set_facts(node, remap_failed_2=1)
    result = node.try_root("gres check --quiet")
    expect.equal(result.status, 1, "its status")
    expect.contains(result.out, "gpu 2 is sick", "could not remap")
    set_facts(node, remap_failed_2=None)
    node.root("gres check --quiet")


@long
def test_an_idle_node_lets_its_gpus_sleep(node):
    def starts_in_two_minutes():
        node.root(f": >{STATE}/starts")
        for _ in range(2):
            time.sleep(63)  # nothing is to happen, so there is nothing to wait for
            node.root("gres metrics >/dev/null")
        return int(node.root(f"wc -l <{STATE}/starts"))

    load_driver(node)
    node.root("gres status")
    node.wait_until("[ $(pgrep -c -x gresd) = 1 ]")
    expect.equal(starts_in_two_minutes(), 0, "starts of the GPUs")
    reserve(node, "alice", "-G1")
    assert starts_in_two_minutes() >= 2, "a GPU that is held was not watched"
