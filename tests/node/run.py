#!/usr/bin/env python3
"""Runs the scenarios on the virtual node. README.md tells how to write one."""

import argparse
import contextlib
import importlib
import itertools
import os
import re
import subprocess
import sys
import textwrap
import time
import traceback
from pathlib import Path

sys.dont_write_bytecode = True

from harness import install  # noqa: E402
from harness.image import BUILD, SUITES, TREE  # noqa: E402
from harness.layout import UIDS  # noqa: E402
from harness.lifecycle import clean_node, hold_node  # noqa: E402
from harness.machine import Machine, turn  # noqa: E402

MODES = ("slurm", "none", "torque", "pbs")
GROUPS = {"long", "hardest", "rotation"}
ROTATION_DAYS = 21
TRANSCRIPT_LINES = 25
JOURNAL_LINES = 40
ROUTINE = (r" systemd(-logind)?\[[0-9]+\]: (Start|Stopp|Reached|Listening|Closed|Created|Finished|"
           r"Removed|Queued)|Consumed|Deactivated succ|pam_unix|pam_env|Accepted|isconnect|"
           r"task/affinity")


def hardest_cases(known):
    """The scenarios that SECURITY.md names as the hardest case of each promise."""
    promises = re.split(r"^### (?=\d+\. )", (TREE / "SECURITY.md").read_text(), flags=re.M)[1:]
    names = set()
    for promise in promises:
        sentence = re.search(r"^Hardest, in CI:(.*?)\n\n", promise, re.M | re.S)
        cases = set(re.findall(r"`(.*?)`", sentence[1] if sentence else ""))
        if not cases or cases - known:
            sys.exit(f"SECURITY.md: promise {promise.split('.')[0]} needs a line 'Hardest, in CI:' "
                     f"that names scenarios in full; unknown: {sorted(cases - known)}")
        names |= cases
    return names


def share_of_the_day(names):
    """By the date of the commit, so that a failure comes again until it is mended that day."""
    seconds = subprocess.check_output(["git", "-C", TREE, "log", "-1", "--format=%at"])
    day = int(os.environ.get("DAY") or int(seconds) // 86400)
    return set(sorted(names)[day % ROTATION_DAYS::ROTATION_DAYS])


def find_tests(names):
    """(name, mode, function) for each test, in an order that changes the mode least."""
    files = {name.partition(".")[0] for name in names}
    tests = []
    for path in sorted(Path(__file__).parent.glob("scenarios/[!_]*.py")):
        if names and not files & {path.stem, *GROUPS}:
            continue
        module = importlib.import_module(f"scenarios.{path.stem}")
        for key, function in vars(module).items():
            if key.startswith("test_"):
                mode = getattr(function, "mode", None) or module.MODE
                function.suites = getattr(function, "suites", getattr(module, "SUITES", SUITES))
                if mode == "slurm":  # Debian 11's Slurm knows no cgroup v2
                    function.suites = set(function.suites) - {"bullseye"}
                order = (getattr(module, "LAST", False), MODES.index(mode))
                tests.append((order, f"{path.stem}.{key.removeprefix('test_')}", mode, function))
    tests = [test[1:] for test in sorted(tests, key=lambda test: test[0])]

    machine = Machine.find()
    suite = machine.suite if machine else os.environ.get("SUITE", "bookworm")
    groups = {"long": {name for name, _, function in tests
                       if hasattr(function, "long") and suite in function.suites}}
    if {"hardest", "rotation"} & set(names):
        hardest = hardest_cases({name for name, _, function in tests if suite in function.suites})
        groups["hardest"] = hardest & groups["long"]
        groups["rotation"] = share_of_the_day(groups["long"] - hardest)

    def matches(test, name):
        if name in groups:
            return test[0] in groups[name]
        return test[0].startswith(name if "." in name else f"{name}.")

    for name in names:
        if not any(matches(test, name) for test in tests):
            sys.exit(f"There is no scenario '{name}'; see --list")
    tests = [test for test in tests if suite in test[2].suites]
    if not names:
        return [test for test in tests if not matches(test, "long")]
    return [test for test in tests if any(matches(test, name) for name in names)]


def describe_failure(node, error):
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, AssertionError):
        frames = [frame for frame in frames if "/scenarios/" in frame.filename]
    report = ["--- the last commands", *node.transcript[-TRANSCRIPT_LINES:], "--- the failure",
              *(f"{frame.filename}:{frame.lineno}: {frame.line}" for frame in frames),
              f"{type(error).__name__}: {error}"]
    since = f"--after-cursor='{node.cursor}'" if node.cursor else "-n 300"
    try:
        report += ["--- the journal", node.try_root(
            f"journalctl -q -o short-precise --no-hostname {since} | grep -vE '{ROUTINE}' | "
            f"tail -n {JOURNAL_LINES} | cut -c 8-300", seconds=30).out]
    except AssertionError:
        report.append("--- the node does not answer")
    node.transcript.clear()
    return "\n".join(report)


def run_test(name, mode, function, verbose):
    if time.time() > float(os.environ.get("LATEST_START", "inf")):
        print(f"skip {name}: it is past LATEST_START", flush=True)
        return True
    with hold_node() as node:
        began = time.monotonic()
        problems = []
        for step in (lambda: (node.begin(mode), function(node)), node.end):
            try:
                step()
            except Exception as error:
                problems.append(describe_failure(node, error))
    print(f"{'FAIL' if problems else 'ok'} {name} ({time.monotonic() - began:.1f} s)")
    for text in problems or (node.transcript if verbose else []):
        print(textwrap.indent(text, "    "))
    sys.stdout.flush()
    return not problems


def ssh(words):
    """Does not wait for a turn, so that it can look into a test that hangs."""
    machine = Machine.find() or sys.exit("No node is up; start one with --up")
    user = words.pop(0) if words and words[0] in UIDS else "root"
    command = machine.root_ssh() if user == "root" and words else machine.ssh(user)
    return subprocess.call(command + words)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, epilog="SUITE=bookworm|trixie|forky picks "
                                     "the release. Without --up, the node lasts for one run.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME",
        help="FILE, FILE.START_OF_TEST_NAME, long, hardest or rotation; default: all but the long")
    add("-v", "--verbose", action="store_true", help="print the commands of passing tests too")
    add("--list", action="store_true", help="list the tests")
    add("--up", action="store_true", help="boot a node and keep it for later runs")
    add("--down", action="store_true", help="stop that node")
    add("--mode", choices=MODES, help="clean that node up and put it under this scheduler")
    add("--push", nargs="?", const=BUILD, type=Path, metavar="DIR",
        help="copy the programs and the module to it from DIR (build/), and restart gresd")
    add("--ssh", nargs=argparse.REMAINDER, help="[USER] [COMMAND]: log in to it; default: root")
    return parser.parse_args()


def manage(arguments):
    if arguments.down and (machine := Machine.find()):
        machine.stop()
    if arguments.up or arguments.push:
        with hold_node(keep=True) as node:
            if arguments.push:
                install.push(node, arguments.push)
    if arguments.mode:
        with clean_node(arguments.mode):
            pass


def main():
    arguments = parse_arguments()
    managing = arguments.down or arguments.up or arguments.push or arguments.mode
    if managing:
        with turn():
            manage(arguments)
    if arguments.ssh is not None:
        return ssh(arguments.ssh)
    if not arguments.names and managing:
        return 0

    tests = find_tests(arguments.names)
    if arguments.list:
        print("\n".join(f"{name} ({mode})" for name, mode, _ in tests))
        return 0
    if not arguments.names:
        print(f"Leaving out {len(find_tests(['long']))} long tests: make check ONLY=long")
    results = []
    with contextlib.ExitStack() as whole_run:
        if not Machine.find():  # the node will be this run's own
            whole_run.enter_context(turn())
        # A turn for each file: between turns, another run may change the mode.
        for _, of_one_file in itertools.groupby(tests, lambda test: test[0].partition(".")[0]):
            with turn():
                results += [run_test(*test, arguments.verbose) for test in of_one_file]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
