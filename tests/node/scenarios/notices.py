"""gres submit --notify, and the manual's recipes for it."""

import email
import json
import re

from harness import expect, long
from harness.image import TREE
from harness.layout import GRES_FILES, SCRATCH, TESLA, UIDS
from harness.view import View

from ._common import QUICK_KILL
from ._leases import gres, reserve, run, submit
from ._runs import (SIGN, STARTS, STAY, await_lines, await_runs, done, kill_gresd, let_end, lines,
                    notify, show, span, sweep)

MODE = "none"
TOLD = f"{SCRATCH}/told"
TELL = f"echo $GRES_ID $GRES_STATUS >>{TOLD}"

# As a mail system's does, it writes where only its group may.
MAIL = f"""#!/bin/sh
[ "$1" = -s ] && {{ printf 'Subject: %s\\nTo: %s\\n\\n' "$2" "$3"; cat; }} |
    {SCRATCH}/postdrop {SCRATCH}/spool/letter && echo sent
"""

CHAT = f"""import http.server

class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        print(self.path, self.headers["Content-Type"], body, file=open("{SCRATCH}/posts", "a"))
        self.send_response(200)
        self.end_headers()

server = http.server.HTTPServer(("127.0.0.1", 0), Hook)
print(server.server_port, file=open("{SCRATCH}/port", "w"))
server.serve_forever()
"""


def expect_told(node, *notices):
    """These and no others, also after a new gresd has served a later notice."""
    await_lines(node, TOLD, len(notices), 180)
    node.root("systemctl reset-failed gresd; systemctl restart gresd")
    last = submit(node, "alice", "--gres=nic:1 " + notify(TELL), "true")
    node.wait_until(f"grep -q '^{last} ' {TOLD}", 90)
    expect.equal(sorted(lines(node, TOLD)), sorted([*notices, f"{last} 0"]), "the notices")


@long
def test_a_notice_runs_as_its_user_without_a_gpu(node):
    reserve(node, "alice", "-G a100:2")
    notice = ("probe; pwd; umask; "
              "echo \"$SECRET|$GRES_ID|$GRES_STATUS|$GRES_REASON|$GRES_LOG\"; echo oops >&2; "
              f"{SIGN}; {STAY.replace('GRES_GRANT', 'GRES_ID')}")
    job = node.login("alice", f"cd {SCRATCH} && umask 027 && SECRET=x gres submit -G tesla:1 "
                              f"-o %j.log {notify(notice)} sh -c 'probe; exit 3'").strip()
    await_lines(node, STARTS, 1)
    log = f"{SCRATCH}/{job}.log"
    node.wait_until(f"grep -q oops {log}")
    output = node.root(f"cat {log}")
    of_run, of_notice = View.all_in(output)
    of_run.expect(TESLA)
    expect.equal({of_notice.devices[path] for path in GRES_FILES}, {"EPERM"}, "its GRES files")
    expect.equal((of_notice.uid, of_notice.devices["/dev/null"]), (UIDS["alice"], "open"))
    expect.contains(output, f"\n{SCRATCH}\n0027\nx|{job}|3|{show(node, 'alice', job)['reason']}|"
                            f"{log}\noops\n")

    # The notice still runs, and keeps neither the GPU nor gres wait.
    run(node, "bob", "-I -G tesla:1").expect(TESLA)
    await_runs(node, "alice", [job], 3)
    let_end(node, job)


@long
def test_each_end_has_one_notice(node):
    node.policy(QUICK_KILL)
    options = "-G tesla:1 " + notify(f"{TELL}; false")
    good, bad = (submit(node, "alice", options, script) for script in ("true", "exit 3"))
    running = submit(node, "alice", options, f"{SIGN}; exec sleep 999")
    array = sweep(node, "alice", f"{options} --array=1-40", "true")
    chained = submit(node, "alice", f"{options} --after={array[0]}", "true")
    await_lines(node, STARTS, 1)
    done(node, "alice", f"release {span(array)}")
    done(node, "alice", f"release {running}")
    expect_told(node, f"{good} 0", f"{bad} 3", f"{running} 143",
                *(f"{each} 125" for each in (*array, chained)))
    expect.equal(show(node, "alice", good)["state"], "succeeded", "after a notice that failed")


@long
def test_one_notice_though_gresd_is_killed(node):
    node.defer("systemctl unmask --runtime gresd; systemctl start gresd")
    options = "-G tesla:1 " + notify(TELL)
    first = submit(node, "alice", options, f"{SIGN}; {STAY}; exit 7")
    array = sweep(node, "alice", f"{options} --array=1-24 --after={first}", "true")
    await_lines(node, STARTS, 1)
    node.root(f"systemctl mask --runtime --now gresd; touch {SCRATCH}/end.{first}; "
              "await 40 '! pgrep -u alice -x sh'; systemctl unmask --runtime gresd; "
              "systemctl start gresd")
    for count in 1, 6, 12, 18:
        node.wait_until(f"[ $(wc -l <{TOLD}) -ge {count} ]", 120)
        kill_gresd(node)
    expect_told(node, f"{first} 7", *(f"{each} 125" for each in array))


@long
def test_a_notice_that_hangs_is_killed(node):
    hang = f"trap '' TERM; setsid sleep 999 & echo $$ $! >{STARTS}; {TELL}; exec sleep 999"
    hung = submit(node, "alice", "-G1 " + notify(hang), "true")
    processes = await_lines(node, STARTS, 1)[0].split()
    expect.equal(len(node.alive(*processes)), 2, "the notice's processes")

    bobs = submit(node, "bob", "-G1 " + notify(f"touch {SCRATCH}/bob"), "true")
    node.wait_until(f"[ -e {SCRATCH}/bob ]")
    assert node.alive(*processes), f"the notice of {bobs} waited for another user's"
    node.wait_until(f"! ps -p {','.join(processes)}", 120)
    expect.contains(gres(node, "alice", f"logs {hung}").out, "60 s")
    expect_told(node, f"{hung} 0")


def install_recipe(node, name):
    """The script in docs/experiments.md that has this name in its comment."""
    blocks = re.findall(r"```\w+\n(#!.*?)```", (TREE / "docs/experiments.md").read_text(), re.S)
    block, = [block for block in blocks if f"# ~/bin/{name}\n" in block]
    node.write(f"/home/alice/bin/{name}", block, "755")


@long
def test_the_manuals_recipes(node):
    node.policy(QUICK_KILL)
    node.preserve("/home/alice/bin", "/home/alice/.config")
    install_recipe(node, "mail-me")
    install_recipe(node, "chat-me")
    node.write("/usr/local/bin/mail", MAIL, "755")
    node.write(f"{SCRATCH}/chat.py", CHAT)
    node.defer("systemctl stop chat; true")
    node.root(f"install -g mail -m 2755 /usr/bin/tee {SCRATCH}/postdrop && install -d -g mail "
              f"-m 770 {SCRATCH}/spool && systemd-run -qu chat python3 {SCRATCH}/chat.py")
    port = await_lines(node, f"{SCRATCH}/port", 1)[0]
    node.write("/home/alice/.config/webhook", f"http://127.0.0.1:{port}/hooks/key\n")

    mailed, posted = (submit(node, "alice", f"-G1 --notify=~/bin/{name}",
                             f"echo loss 0.25; {SIGN}; exec sleep 999")
                      for name in ("mail-me", "chat-me"))
    await_lines(node, STARTS, 2)
    reason = "the \"fan\" isn't \\ {well} $(id) `id`"
    node.root("gres release --user alice --reason=\"$(cat)\"", stdin=reason)

    path, kind, body = await_lines(node, f"{SCRATCH}/posts", 1)[0].split(" ", 2)
    expect.equal((path, kind), ("/hooks/key", "application/json"))
    expect.contains(json.loads(body)["text"], f"{posted} ended with status 143", reason)
    node.wait_until(f"as-user alice gres logs {mailed} | grep -qx sent")
    letter = email.message_from_string(node.root(f"cat {SCRATCH}/spool/letter"))
    expect.contains(letter["Subject"], mailed, reason)
    expect.contains(letter.get_payload(), "exec sleep 999", "\nloss 0.25\n")
