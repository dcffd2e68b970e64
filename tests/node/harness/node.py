"""What a scenario can do on the node."""

import contextlib
import json
import re
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from .layout import POLICY, SCRATCH
from .session import Session
from .view import View

UNDO = "/var/lib/node/undo"
HOST_KEY_NOTICE = re.compile(r"Warning: Permanently added .*\n")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Node:
    def __init__(self, machine):
        self.machine, self.suite = machine, machine.suite
        self.mode = self.cursor = None
        self.began = time.monotonic()
        self.transcript = []
        self.sessions = []

    def note(self, text):
        """Adds to the transcript that a failure prints."""
        text = re.sub(r'\{"probe":.*\]\}', lambda found: repr(View(found[0])), text)
        self.transcript.append(f"{time.monotonic() - self.began:5.1f} {text.rstrip()[:1500]}")

    def execute(self, argv, label, stdin="", seconds=120, env=None):
        """Runs a program on the host."""
        self.note(label)
        try:
            done = subprocess.run(argv, input=stdin.encode() if isinstance(stdin, str) else stdin,
                                  capture_output=True, timeout=seconds, env=env)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"no end after {seconds} s: {label}") from None
        result = Result(done.returncode, done.stdout.decode(errors="replace"),
                        HOST_KEY_NOTICE.sub("", done.stderr.decode(errors="replace")))
        if result.status or result.text:
            self.note(f"  [{result.status}] {result.text}")
        return result

    def try_root(self, command, **how):
        """Runs a shell command as root, with no new login. Returns a Result."""
        return self.execute([*self.machine.root_ssh(), command], f"root# {command}", **how)

    def root(self, command, **how):
        """The same, but it must succeed. Returns its standard output."""
        return succeeded(self.try_root(command, **how), command)

    def try_login(self, user, command, options=(), **how):
        """Runs a shell command in a new ssh login. Returns a Result."""
        return self.execute([*self.machine.ssh(user, *options), command], f"{user}$ {command}",
                            **how)

    def login(self, user, command, **how):
        """The same, but it must succeed. Returns its standard output."""
        return succeeded(self.try_login(user, command, **how), command)

    def probe(self, user, prefix="", **how):
        """The View of a new login, or of what `prefix` starts in it."""
        return View.of(self.login(user, f"{prefix} probe", **how))

    def refused(self, user, **how):
        """Asserts that a login runs nothing, and returns what the user was told."""
        result = self.try_login(user, "probe", **how)
        assert result.status != 0 and not View.all_in(result.out), f"{user} got in: {result.text}"
        return result.text

    def session(self, user, command=None, terminal=False, options=()):
        """Starts a login that stays open. It is not waited for: its first run() does that."""
        self.sessions.append(Session(self, user, command, terminal, options))
        return self.sessions[-1]

    def wait_until(self, condition, seconds=40):
        """Waits until a shell condition holds."""
        self.root(f"await {seconds} {shlex.quote(condition)}", seconds=seconds + 60)

    def alive(self, *pids):
        """Those of the processes that still run."""
        listed = self.try_root(f"ps -o pid=,stat= -p {','.join(map(str, pids))}").out
        return {int(pid) for pid, state in map(str.split, listed.splitlines()) if state[0] != "Z"}

    def defer(self, command):
        """Has root run a command after the test, last first, even if this process is killed."""
        self.root(f"shopt -s nullglob; set -- {UNDO}/*; printf -v step %04d $#; "
                  f"echo {shlex.quote(command)} >{UNDO}/$step")
        self.transcript.pop()

    def preserve(self, *paths):
        """Puts files or directories back as they are now, or removes them, after the test."""
        self.root(" && ".join(f"/opt/node/preserve {shlex.quote(path)}" for path in paths))

    def write(self, path, text, mode="644"):
        """Replaces a file until the test ends."""
        self.note(f"{path} gets {text!r}")
        path = shlex.quote(path)
        self.root(f"/opt/node/preserve {path} && install -D -m {mode} /dev/stdin {path}.new && "
                  f"mv {path}.new {path}", stdin=text)

    def policy(self, *lines):
        """Sets the policy until the test ends. Scheduler= is added."""
        self.write(POLICY, "\n".join([f"Scheduler={self.mode}", *lines, ""]))

    def status(self):
        return json.loads(self.root("gres status --json"))

    def journal(self, matches=""):
        """The entries since the test began, as dictionaries. `matches` is for journalctl."""
        # With matches, --after-cursor skips the first entry that fits, whichever it is.
        listed = self.try_root(f"journalctl --sync; journalctl -q --all -o json "
                               f"--cursor='{self.cursor}' {matches}").out
        if listed:
            self.transcript.pop()
        entries = map(json.loads, listed.splitlines())
        return [entry for entry in entries if entry["__CURSOR"] != self.cursor]

    def events(self, **fields):
        """The product's structured entries: events(event="admit", user="alice")."""
        matches = [f"GRES_{key.upper()}={value}" for key, value in fields.items()]
        return [entry for entry in self.journal(shlex.join(matches)) if "GRES_EVENT" in entry]

    def reboot(self, sync=True):
        """A crash; with `sync`, less the loss of unwritten data. Slurm is not started again."""
        if sync:
            self.root("sync")
        # The answer never comes: the connection dies with the kernel.
        with contextlib.suppress(AssertionError):
            self.try_root("echo b >/proc/sysrq-trigger", seconds=3)
        self.machine.disconnect()
        self.machine.await_ssh()
        self.root(f"install -d -m 1777 {SCRATCH}")

    def begin(self, mode):
        """Prepares for a test, after whatever an interrupted one left."""
        self.mode = mode
        self.cursor = self.root(f"/opt/node/begin {mode}", seconds=400).strip()
        self.began = time.monotonic()
        self.transcript.clear()

    def end(self):
        """Cleans up. Fails if the node was drained, or a job or grant does not end."""
        while self.sessions:
            self.sessions.pop().close()
        self.machine.await_ssh()
        self.root("/opt/node/reset", seconds=400)


def succeeded(result, command):
    assert result.status == 0, f"{command}: exit status {result.status}: {result.text}"
    return result.out


def together(function, items):
    """map(), with every call at once: most of a login is waiting."""
    items = list(items)
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))
