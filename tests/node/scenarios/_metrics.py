"""Reads the output of gres metrics."""


def metrics(node, command="gres metrics"):
    """{name with its labels: value}."""
    lines = [line.rpartition(" ") for line in node.root(command).splitlines() if line[0] != "#"]
    return {name: float(value) for name, _, value in lines}
