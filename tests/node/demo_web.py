#!/usr/bin/env python3
"""Serves the web page of a lab on the virtual node, until Ctrl-C."""

import contextlib
import sys

sys.dont_write_bytecode = True

from harness.lifecycle import clean_node  # noqa: E402
from scenarios import _cockpit, _lab  # noqa: E402

HINTS = """
Open {address}/gres

    alice, bob, carol, dave    researchers; alice has the most to see
    admin                      can drain, and release for others, after a click on "Limited access"

Everyone's password is {password}. The GPUs are stand-ins and the past weeks are invented; the
leases are real, and the kernel enforces them in Cockpit's terminal too. Ctrl-C ends the demo.
"""


def main():
    with clean_node("none") as node:
        print("Installing Cockpit and the page", flush=True)
        _cockpit.install(node)
        print("Starting the lab's work", flush=True)
        _lab.live_in(node)
        with _cockpit.Tunnel(node) as tunnel, contextlib.suppress(KeyboardInterrupt):
            print(HINTS.format(address=tunnel.address, password=_cockpit.PASSWORD), flush=True)
            tunnel.ssh.wait()
        print("\nClearing up", flush=True)


if __name__ == "__main__":
    main()
