"""Assertions that show what they saw."""

import time


def equal(actual, expected, what="value"):
    assert actual == expected, f"{what}: expected {show(expected)}, got {show(actual)}"


def contains(text, *parts):
    for part in parts:
        assert part in text, f"expected {part!r} in {text!r}"


def eventually(condition, what, seconds=40):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s: {what}"
        time.sleep(0.3)
    return result


def show(value):
    return repr(sorted(value) if isinstance(value, set) else value)
