"""What the scenarios of bookings, yielding and maintenance share."""

import json
import re

from ._leases import reserve
from ._runs import done


def now(node):
    return int(node.root("date +%s"))


def book(node, user, request, begin):
    return reserve(node, user, f"{request} --begin=@{begin}")


def items(node, user="dave"):
    """The calendar's, by id."""
    return {item["id"]: item for item in json.loads(done(node, user, "calendar --json"))["items"]}


def await_lease(node, lease, seconds=90):
    node.wait_until(f"grep -qs State=active /run/gres/users/*/grant.{lease}", seconds)
    return next(grant for grant in node.status()["grants"] if grant["id"] == lease)


def named_limit(text):
    return re.search(r"-t (\w+) would fit", text)[1]


def set_date(node, date):
    """Until the test ends. gresd is not told."""
    uptime = "$(cut -d. -f1 /proc/uptime)"
    booted = node.root(f"echo $(($(date +%s) - {uptime}))").strip()
    boot = node.root("cat /proc/sys/kernel/random/boot_id").strip()
    node.defer(f"! grep -q {boot} /proc/sys/kernel/random/boot_id || "
               f"date -s @$(({booted} + {uptime}))")
    node.root(f"date -s @{date}")
