#!/usr/bin/env python3
"""Shows pam_gres on the virtual node, under Slurm and without a scheduler."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import textwrap
from collections import Counter

sys.dont_write_bytecode = True

from harness import expect, slurm  # noqa: E402
from harness.layout import GPUS, GRES_FILES, TESLA  # noqa: E402
from harness.lifecycle import clean_node  # noqa: E402
from harness.view import View  # noqa: E402
from scenarios._crowd import log_in_together  # noqa: E402

CROWD = 32
JOBS = [("alice", "--gres=gpu:tesla:1"), ("bob", "--gres=gpu:1g.5gb:1")]
TRAIN = """#!/bin/sh
set -e
echo "training fold $GRES_ARRAY_INDEX on GPU $GRES_GPUS"
exec 3<"/dev/nvidia$GRES_GPUS"
cat "data/$GRES_ARRAY_INDEX"
sleep 2
echo "fold $GRES_ARRAY_INDEX is done"
"""
HINTS = """
You are root on the virtual node. alice and bob each have a job, and carol has none. Try:

    ssh alice@gpu001            then: gres info, gres status, gres topo
    ssh carol@gpu001
    as-user carol srun --gres=gpu:a100:1 --pty gres shell
    scancel -u alice; scancel -u bob; /opt/node/mode none     to go on without Slurm, with leases

Leaving this shell ends the demo.
"""


def bold(text):
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR")
    return text if plain else f"\033[1m{text}\033[0m"


def heading(text):
    print(f"\n{bold(text)}", flush=True)


def show(command, output):
    print(f"\n  {bold(command)}")
    print(textwrap.indent(output.replace("\r", "").rstrip(), "    "), flush=True)


def names(paths):
    return " ".join(sorted(path.rpartition("/")[2] for path in paths)) or "nothing"


def show_view(command, output):
    """Prints what the kernel let a probe do, after whatever else the user was told."""
    view = View.of(output)
    told = [line for line in output.splitlines() if line.startswith("gres: ")]
    show(command, "\n".join([*told, f"opens   {names(view.gres)}",
                             f"denied  {names(GRES_FILES - view.gres)}",
                             f"CPUs    {','.join(map(str, sorted(view.cpus)))}"]))
    return view


def start_jobs(node):
    jobs = slurm.submit_all(node, *JOBS)
    for job, (_, options) in zip(jobs, JOBS):
        show(f"{job.user}$ sbatch {options} job.sh", f"Submitted batch job {job.id}")
    return jobs


def with_slurm(node):
    heading("With Slurm: a login gets the GPUs and cores of its user's job")
    jobs = start_jobs(node)
    for job in jobs:
        login = node.session(job.user, terminal=True)
        login.run("probe")
        show_view(f"{job.user}$ ssh gpu001", login.output).expect_like(job)
    show("carol$ ssh gpu001", node.refused("carol").partition("Connection closed")[0])
    show("root# gres status", node.root("gres status"))

    heading("A crowd of logins, as an MPI start or pdsh makes them, all get into the job")
    node.policy("Scope=job")
    views = [view.expect_like(jobs[0]) for view in log_in_together(node, "alice", CROWD)]
    show(f"alice$ for i in $(seq {CROWD}); do ssh gpu001 probe & done    # with Scope=job",
         "\n".join(f"{count} logins in {step}, which open {files}" for (step, files), count in Counter(
             (re.search(r"[^/]+/step_\w+", view.cgroup)[0], names(view.gres))
             for view in views).items()))

    heading("When the job ends, so does the login, and it is told why")
    jobs[-1].cancel()
    login.wait()
    show(f"bob$ scancel {jobs[-1].id}", login.expect(r"gres: [^\n]*ended[^\n]*")[0])


def without_a_scheduler(node):
    heading("With no scheduler: anyone may log in, and a GPU opens only under a lease")
    shell = node.session("alice", terminal=True)
    shell.run("probe")
    show_view("alice$ ssh gpu001", shell.output).expect(set())
    command = "gres reserve --gres=gpu:tesla:1 --time=2h --note='training'"
    show(f"alice$ {command}", shell.run(command))
    show_view("alice, in the same shell", shell.run("probe")).expect(TESLA)

    command = "gres run --gres=gpu:a100:1 -- probe"
    show_view(f"bob$ {command}", node.login("bob", command)).expect(GPUS[0])

    heading("A request for a busy GPU waits its turn")
    command = "gres run --gres=gpu:tesla:1 -- probe"
    carol = node.session("carol", command)
    show(f"carol$ {command}", carol.expect(r"gres: [^\n]*queue[^\n]*")[0])
    show("root# gres status", node.root("gres status"))
    show("alice$ gres release", shell.run("gres release"))
    carol.wait()
    show_view("carol's command starts", carol.output[carol.seen:]).expect(TESLA)
    show_view("alice's shell lives on", shell.run("probe")).expect(set())

    heading("A submitted run needs nobody to stay logged in")
    command = "gres submit --gres=gpu:tesla:1 --time=8h -- probe"
    show(f"bob$ {command}; exit", node.login("bob", command))
    show_view("bob, later$ gres logs -f", node.login("bob", "gres logs -f 2>&1")).expect(TESLA)
    show("bob$ gres history", node.root("journalctl --sync; as-user bob gres history --since 1h"))


def with_a_sweep(node):
    def alice(command, status=0):
        result = node.try_root(f"as-user alice sh -c {shlex.quote('cd; exec 2>&1; ' + command)}")
        show(f"alice$ {command}", result.out)
        expect.equal(result.status, status, f"the exit status of {command}")
        return result.out

    heading("A sweep is one call, and one of its runs fails")
    node.write("/home/alice/train", TRAIN, mode="755")
    node.defer("rm -rf /home/alice/data")
    node.root("as-user alice sh -c 'mkdir ~/data; cd ~/data; touch 0 1 3'")
    runs = alice("gres submit -G a100:1 --array=0-3 ./train").split()
    alice("gres status")
    alice(f"gres wait {runs[0]}-{runs[-1]}", status=1)

    heading("The morning after: which run failed, and why; then it runs again as it was")
    expect.contains(alice("gres history --failed --since 10m"), runs[2])
    expect.contains(alice(f"gres show {runs[2]}"), "data/2")
    again = alice(f"touch data/2; gres retry --failed {runs[0]}-{runs[-1]}").strip()
    expect.contains(alice(f"gres logs -f {again}"), "fold 2 is done")
    alice(f"gres show {runs[0]}-{again}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shell", action="store_true", help="start two jobs and give a prompt")
    if parser.parse_args().shell:
        with clean_node("slurm") as node:
            start_jobs(node)
            print(HINTS, flush=True)
            subprocess.call(node.machine.ssh("root", "-oLogLevel=ERROR"))
        return
    for mode, act in (("slurm", with_slurm), ("none", without_a_scheduler), ("none", with_a_sweep)):
        with clean_node(mode) as node:
            act(node)
    print("\nThe GPUs are stand-ins; each verdict above is the kernel's. "
          "For a prompt on this node: make demo-shell")


if __name__ == "__main__":
    main()
