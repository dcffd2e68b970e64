"""The virtual node's test harness; see ../README.md."""


def in_mode(mode):
    """Decorates a test that needs another mode than its file's MODE."""
    def decorate(function):
        function.mode = mode
        return function
    return decorate
