"""Getting a node: the one that is kept up, or one that lasts as long as this process."""

import contextlib
import os
import sys

from . import install
from .machine import Machine, turn
from .node import Node


@contextlib.contextmanager
def hold_node(keep=False, update=True):
    """Yields an up-to-date Node that nobody else is using. Call it from the main thread."""
    suite = os.environ.get("SUITE")
    with turn():
        machine = Machine.find() or Machine.boot(suite or "bookworm", keep)
        if suite and suite != machine.suite:
            sys.exit(f"A {machine.suite} node is up; stop it with tests/node/run.py --down")
        machine.await_ssh()
        node = Node(machine)
        if update:
            install.update(node)
        yield node


@contextlib.contextmanager
def clean_node(mode):
    """The same, in a mode, and cleaned up afterwards."""
    with hold_node() as node:
        node.begin(mode)
        try:
            yield node
        finally:
            node.end()
