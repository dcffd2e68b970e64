"""Open is not in use. gpu_work opens every GPU that it can, and works on one."""

import json

from harness import expect, in_mode, long, slurm
from harness.layout import GPUS, NICS, TESLA

from ._driver import DEVICES, SLICE_UUIDS, STATE, UUIDS, load_driver, set_devices, work
from ._leases import Command, await_no_lease, gres, leases, refused, reserve, run

MODE = "none"


def pids(processes):
    return {process["pid"] for process in processes}


def test_the_end_of_one_lease_spares_work_on_another(node):
    node.policy("KillGrace=1s")
    load_driver(node, autodetect=False)
    shell = node.session("alice")
    shell.probe().expect(set())
    reserve(node, "alice", "--index=0")
    tesla = reserve(node, "alice", "-G tesla:1")
    shell.probe().expect(GPUS[0] | TESLA)
    # To CUDA the tesla is device 0 here.
    training, loader = work(shell, "-w -l 0 1")
    ended = [*work(shell, "-w 0"), *work(shell, "-c -s 0")]
    node.root(f"ls -l /proc/{training}/fd | grep nvidia2")
    node.root(f"! ls -l /proc/{ended[2]}/fd | grep nvidia2")

    node.root(f"gres release {tesla}")
    expect.equal(node.alive(training, loader, *ended), {training, loader}, "what lives on")
    status = node.status()
    expect.equal(pids(status["spared"]), {training, loader}, "the spared")
    expect.equal(status["gres"][0]["processes"],
                 [{"pid": training, "user": "alice", "uid": 1001, "command": "gpu_work",
                   "container": None, "memory": 300 << 20}], "the users of gpu 0")
    expect.contains(gres(node, "bob", "status").out, "Spared", "gpu_work", "300M", "/dev/nvidia2")
    run(node, "bob", "-I -G tesla:1").expect(TESLA)

    node.root(f"systemctl restart gresd; kill -USR1 {training}")
    expect.eventually(lambda: not node.alive(training), "the process that took the GPU ends", 15)
    expect.contains(node.events(event="kill")[-1]["MESSAGE"], str(training), "began to use")


@long
@in_mode("slurm")
def test_the_end_of_one_job_spares_work_in_another(node):
    node.policy("Several=all", "KillGrace=1s")
    load_driver(node, autodetect=False)
    slurm.submit(node, "alice", "--gres=gpu:a100:2")
    tesla = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    shell = node.session("alice")
    shell.probe().expect(GPUS[0] | GPUS[1] | TESLA)
    (training,), (hidden,) = work(shell, "1"), work(shell, "-c -s 0")

    tesla.cancel()
    node.wait_until(f"! test -e /run/gres/users/1001/grant.{tesla.id}")
    expect.equal(node.alive(training, hidden), {training}, "what lives on")
    shell.probe().expect(GPUS[0] | GPUS[1])


@long
def test_monitors_block_nothing_and_contexts_do(node):
    load_driver(node, autodetect=False)
    node.defer("pkill -KILL -x 'gpu_work|Xorg'")
    admin = node.session("admin")
    work(admin)
    node.root("gpu_work")
    node.root("cp /usr/local/bin/gpu_work /tmp/scratch/Xorg; FAKE_CONTEXT=G.4 /tmp/scratch/Xorg 0")
    run(node, "alice", "-I -G tesla:1").expect(TESLA)

    # An MPS client in a pid namespace, and a process on one of two slices.
    client = int(node.root("FAKE_CONTEXT=M.9 setsid -f unshare -pf gpu_work -f 0 >/tmp/scratch/pid "
                           "2>&1 </dev/null; await 40 'test -s /tmp/scratch/pid'; "
                           "cat /tmp/scratch/pid"))
    on_slice = int(node.root(f"CUDA_VISIBLE_DEVICES={SLICE_UUIDS[0]} gpu_work 0"))
    refused(node, "alice", "run -I -G tesla:1 probe", 125, f"process {client} (gpu_work)")
    run(node, "alice", "-I -G 1g.5gb:1").expect(GPUS[4])
    expect.equal(pids(node.status()["strays"]), {client, on_slice}, "the strays")

    node.root(f"rm {STATE}/devices; kill -KILL {client} {on_slice}")
    refused(node, "alice", "run -I -G a100:1 probe", 125, "(gpu_work) without a lease")
    node.policy("Monitors=gpu_work")
    run(node, "alice", "-I -G a100:1").expect(GPUS[0])


@long
def test_setup_reserves_what_each_user_computes_on(node):
    setup = "gres setup --exempt hpcadmin"
    load_driver(node, autodetect=False)
    node.defer(setup)
    node.root("gres setup --undo")
    alice, bob = node.session("alice"), node.session("bob")
    (training,), (monitor,) = work(alice, "-l 2 0"), work(bob)

    node.root(setup)
    alice.probe().expect(TESLA)
    bob.probe().expect(set())
    reserve(node, "carol", "-I --index=1")
    expect.equal(node.alive(training, monitor), {training, monitor}, "the work that was running")
    node.root(f"kill -USR1 {training}")
    expect.eventually(lambda: not node.alive(training), "the process on carol's GPU ends", 15)
    expect.equal(node.alive(monitor), {monitor})


@long
def test_a_parked_kernel_is_idle_and_a_run_that_reads_is_not(node):
    node.policy("IdleTime=12s IdleLoad=10", "KillGrace=1s")
    load_driver(node, autodetect=False)
    node.root(f"echo 90 >{STATE}/load.0")
    shell = node.session("alice", terminal=True)
    shell.run("true")
    commands = [Command(node, "bob", "--index=0", then="exec gpu_work -f 0"),
                Command(node, "carol", "--index=1", then="while :; do :; done")]
    kept = {command.started().env["GRES_GRANT"] for command in commands}
    parked = reserve(node, "alice", "-G tesla:1")
    shell.run("gpu_work 0")

    expect.eventually(lambda: leases(node)[parked]["idle"], "status shows the idle time")
    shell.seen = 0
    shell.expect(rf"lease {parked} has been idle .*lease {parked} has ended: it was idle")
    await_no_lease(node, parked)
    expect.equal({lease: grant["idle"] for lease, grant in leases(node).items()},
                 dict.fromkeys(kept), "the leases that are left")


def expect_a_hang_to_cost_little(node):
    lease = reserve(node, "alice", "-G tesla:1 -t 15s")
    node.root("systemctl daemon-reload; systemctl kill -s HUP --kill-who=main gresd")
    answers = node.root("for user in alice bob; do for _ in {1..6}; do as-user $user gres status "
                        "| grep -c 'driver has not answered' & done; done; wait")
    expect.equal(answers.split(), ["1"] * 12, "what each status said")
    node.probe("bob").expect(set())
    run(node, "bob", "-I --gres=nic:1").expect(NICS[0])
    node.root(f"gres release {reserve(node, 'bob', '-I -G a100:1')}")
    await_no_lease(node, lease)
    expect.contains(node.try_root("gres check").out, "driver has not answered")
    # The child is the only gresd in a session of its own.
    children = node.root("ps -C gresd -o pid=,sid=,ppid= | awk '$1 == $2' | wc -l")
    assert int(children) <= 2, f"{int(children) - 1} children are stuck"


@long
def test_a_driver_that_hangs_beyond_sigkill(node):
    load_driver(node)
    node.root("gres status")
    node.defer(f"rm -f {STATE}/hang; systemctl kill --signal=USR1 fake-gres")
    node.root(f"echo /dev/nvidia0 >{STATE}/hang")
    expect_a_hang_to_cost_little(node)
    node.root("systemctl restart gresd")
    expect.contains(node.status()["driver_problem"], "has not answered")
    expect.equal(node.root("ps -C gresd -o stat= | grep -c D"), "1\n", "stuck children")

    node.root(f"rm {STATE}/hang; systemctl kill --signal=USR1 fake-gres")
    expect.eventually(lambda: node.status()["gres"][0]["load"] == 0, "the load is back")


@long
def test_a_driver_that_hangs(node):
    load_driver(node)
    node.root(f"gres status; echo >{STATE}/hang")
    expect_a_hang_to_cost_little(node)
    node.root(f"rm {STATE}/hang")
    expect.eventually(lambda: not node.status()["driver_problem"], "the driver answers")


@long
def test_lost_missing_and_mig_mode(node):
    node.root("mv /dev/nic1 /dev/nic1.away")
    node.defer("[ -e /dev/nic1 ] || mv /dev/nic1.away /dev/nic1")
    load_driver(node)
    before = node.root("gres inventory")
    set_devices(node, ["lost", *DEVICES[1:]])
    refused(node, "alice", "run -I -G tesla:1 probe", 125, "gpu 2 is lost")
    refused(node, "alice", "run -I --gres=nic:2 probe", 125, "there is no /dev/nic1")
    expect.contains(node.try_root("gres check").out, "gpu 2 is lost", "/dev/nic1 does not exist")
    node.root("mv /dev/nic1.away /dev/nic1")
    run(node, "alice", "-I --gres=gpu:a100:1,nic:2").expect(GPUS[0] | NICS[0] | NICS[1])
    expect.equal(node.root("gres inventory"), before, "the inventory")

    set_devices(node, [DEVICES[0].replace("gpu 2 0", "gpu 2 1"), *DEVICES[1:]])
    refused(node, "alice", "run -I -G tesla:1 probe", 125, "can never be met")
    node.probe("bob").expect(set())
    set_devices(node, DEVICES)
    run(node, "alice", "-I -G tesla:1").expect(TESLA)


def trials(node):
    findings = json.loads(node.try_root("gres check --gpus --json", seconds=300).out)["findings"]
    return {finding["cause"].split(":")[0].removesuffix(" was not tried"): finding
            for finding in findings if finding["code"].startswith("gpu-")}


@long
def test_check_gpus(node):
    load_driver(node)
    reserve(node, "alice", "--index=0")
    node.defer(f"kill {int(node.root(f'CUDA_VISIBLE_DEVICES={UUIDS[1]} gpu_work 0'))}")
    before = node.root(f"ls {STATE}/contexts").split()
    expect.contains(gres(node, "alice", "check --gpus").err, "only root")

    found = trials(node)
    expect.equal({subject: finding["code"] for subject, finding in found.items()},
                 {**dict.fromkeys(["gpu 0", "gpu 1"], "gpu-not-tried"),
                  **dict.fromkeys(["gpu 2", "gpu 5", "gpu 6", "without a grant"],
                                  "gpu-trial-passed")}, "the outcomes")
    touched = {name.split(".")[0] for name in node.root(f"ls {STATE}/contexts").split()
               if name not in before}
    expect.equal(touched, {UUIDS[2], *SLICE_UUIDS}, "the GPUs that got a context")
    expect.equal(len(leases(node)), 1, "leases afterwards")


@long
@in_mode("slurm")
def test_check_gpus_under_slurm_finds_an_open_gpu(node):
    load_driver(node, autodetect=False)
    slurm.submit(node, "alice", "--gres=gpu:1g.5gb:2")
    expect.equal(trials(node)["gpu 2"]["code"], "gpu-trial-passed")
    expect.contains(node.try_root("gres drain gpu:2 --reason=fan").err, "drain it there")

    # A card that gres.conf does not name opens for everyone.
    node.root("fake_driver nvidia9:195:9 >/dev/null 2>&1 && udevadm settle")
    node.defer(f"kill {node.root('pgrep -n fake_driver').strip()}")
    set_devices(node, [*DEVICES, f"gpu 9 0 GPU-9{UUIDS[0][5:]} Other"])
    node.wait_until("grep -q 195:9 /run/gres/node")
    found = trials(node)
    expect.equal(found["gpu 3"]["code"], "gpu-not-tried")
    expect.contains(found["without a grant"]["cause"], "CUDA shows 90000000-")


SMI = f"""#!/bin/bash
case $1 in
-L) sed -nE 's/^(gpu|slice) . . ([^ ]+) (.*)/\\3 (UUID: \\2)/p' {STATE}/devices ;;
-q) echo "    Persistence Mode  : Disabled"; echo "    GPU Recovery Action  : ${{ACTION:-None}}" ;;
-i) echo '[N/A]' ;;
nvlink) ;;
--query-gpu*) while read -r kind n mig uuid name; do
    [ $mig = 1 ] && rest='Enabled, [N/A]' || rest="Disabled, ${{LOAD:-0}}"
    [ $kind != gpu ] || echo "$uuid, 00000000:0$((n + 1)):00.0, $name, $rest, 0, 81920"
  done <{STATE}/devices ;;
*) cd {STATE}/contexts && for file in *; do
    flock -sn $file true || echo "$(cut -d. -f2 <<<$file), ${{file##*.}}"
  done ;;
esac
"""


@long
def test_the_hardware_check_on_the_stand_ins(node):
    expect.equal(node.try_root("hardware_check").status, 2, "the status without a GPU")
    load_driver(node)
    node.write("/usr/local/bin/nvidia-smi", SMI, mode="755")
    expect.contains(node.root("hardware_check", seconds=600), "0 mismatches", "keeps: ",
                    "ok under a filter with gpu 5", "ok under a filter with no GPU", "still in")
    wrong = node.try_root("LOAD=60 ACTION=Reset hardware_check", seconds=600)
    expect.equal(wrong.status, 1, "the status after a mismatch")
    expect.contains(wrong.out, f"FAIL {UUIDS[0]} has load 0", "FAIL /dev/nvidia0 is well")
