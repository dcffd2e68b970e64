"""Logins that stay open while a scenario does other things."""

import fcntl
import itertools
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

from .view import View


class Session:
    """An ssh login with a shell at the other end. With `terminal`, an interactive one on a pty."""

    def __init__(self, node, user, command=None, terminal=False, options=()):
        self.node, self.user, self.terminal = node, user, terminal
        self.output = ""  # all that it has printed
        self.seen = 0
        self.marks = itertools.count()
        argv = node.machine.ssh(user, "-tt" if terminal else "-T", *options)
        # ssh keeps no order between its two streams, so run()'s mark could overtake an error.
        argv += [command] if command else [] if terminal else ["exec bash 2>&1"]
        if terminal:
            self.input, far = pty.openpty()
            self.printed = os.dup(self.input)
            self.resize(24, 200)
            self.process = subprocess.Popen(["setsid", "--ctty", *argv], stdin=far, stdout=far,
                                            stderr=far, env={**os.environ, "TERM": "xterm"})
            os.close(far)
        else:
            (far_in, self.input), (self.printed, far_out) = os.pipe(), os.pipe()
            self.process = subprocess.Popen(argv, stdin=far_in, stdout=far_out, stderr=far_out)
            os.close(far_in)
            os.close(far_out)

    def resize(self, rows, columns):
        fcntl.ioctl(self.input, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def send(self, keys):
        self.node.note(f"{self.user} types {keys!r}")
        os.write(self.input, keys.encode())

    def read(self, deadline):
        """Takes in more output. Returns False at its end or at the deadline."""
        if not select.select([self.printed], [], [], max(deadline - time.monotonic(), 0))[0]:
            return False
        try:
            chunk = os.read(self.printed, 65536)
        except OSError:  # how a pty ends
            return False
        self.output += chunk.decode(errors="replace").replace("\r", "")
        return bool(chunk)

    def expect(self, pattern, seconds=60):
        """Waits for a regular expression in the output that follows the last match."""
        deadline = time.monotonic() + seconds
        while not (match := re.compile(pattern, re.S).search(self.output, self.seen)):
            assert self.read(deadline), \
                f"{self.user}'s session did not print {pattern!r}, but {self.output[self.seen:]!r}"
        self.seen = match.end()
        return match

    def run(self, command, status=0, seconds=60):
        """Runs one line in the shell and returns its output. `status=None` accepts any."""
        mark = next(self.marks)
        # The quotes keep a terminal's echo from matching.
        self.send(f"echo '<'{mark}'>'; {command}; echo '<'{mark} $?'>'\n")
        output, got = self.expect(rf"<{mark}>\n(.*?)<{mark} (\d+)>\n", seconds).groups()
        self.node.note(f"  {output}")
        assert status in (None, int(got)), f"{command}: exit status {got}: {output}"
        return output

    def probe(self, prefix=""):
        return View.of(self.run(f"{prefix} probe"))

    def hold(self, path, flags=""):
        """Leaves a process that holds the file, and returns its pid; see tools/hold.c."""
        return int(self.run(f"hold {flags} {path}"))

    def wait(self, seconds=60):
        """Waits for the login to end, and returns ssh's exit status."""
        deadline = time.monotonic() + seconds
        while self.read(deadline):
            pass
        try:
            return self.process.wait(max(deadline - time.monotonic(), 1))
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.user}'s session is still open after {seconds} s") from None

    def logout(self):
        self.send("exit\n")
        return self.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.input)
        os.close(self.printed)
