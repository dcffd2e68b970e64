"""The virtual node's test harness; see ../README.md."""


def in_mode(mode):
    """Decorates a test that needs another mode than its file's MODE."""
    def decorate(function):
        function.mode = mode
        return function
    return decorate


def long(function):
    """Decorates a test that a run with no names leaves out, to stay within its time."""
    function.long = True
    return function


def only_on(*suites):
    """Decorates a test of something that only these Debian releases have."""
    def decorate(function):
        function.suites = suites
        return function
    return decorate
