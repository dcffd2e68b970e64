"""Debian's JupyterHub, with the line of configuration that the manual gives."""

import json
import re

from harness import expect
from harness.image import TREE
from harness.layout import GPUS, SCRATCH, TESLA
from harness.view import View

from ._leases import reserve

MODE = "none"
SUITES = ("containers",)
TOKEN = "a-token-for-the-test"
CONFIGURATION = f"""
c.JupyterHub.services = [{{"name": "test", "api_token": "{TOKEN}"}}]
c.JupyterHub.load_roles = [{{"name": "admin", "services": ["test"]}}]
c.JupyterHub.ip = "127.0.0.1"
c.ConfigurableHTTPProxy.should_start = False
c.ConfigurableHTTPProxy.auth_token = "{TOKEN}"
c.Authenticator.allowed_users = {{"alice", "bob"}}
c.Spawner.http_timeout = c.Spawner.start_timeout = 900
"""
# Usage: cell USER KERNEL COMMAND. Has the kernel run it, and prints the output.
CELL = f"""
import json, os, sys, websocket
user, kernel, command = sys.argv[1:]
socket = websocket.create_connection(
    f"ws://127.0.0.1:8000/user/{{user}}/api/kernels/{{kernel}}/channels",
    header=["Authorization: token {TOKEN}"])
socket.send(json.dumps({{
    "header": {{"msg_id": str(os.getpid()), "msg_type": "execute_request", "version": "5.3"}},
    "parent_header": {{}}, "metadata": {{}}, "channel": "shell",
    "content": {{"code": f"print(__import__('subprocess').getoutput({{command!r}}))",
                "silent": False}}}}))
while ((message := json.loads(socket.recv()))["msg_type"] != "stream"
       or message["parent_header"]["msg_id"] != str(os.getpid())):
    pass
print(message["content"]["text"])
"""
CURL = f"curl -sSf -H 'Authorization: token {TOKEN}' http://127.0.0.1:8000"


def start_server(node, line, user):
    node.write(f"{SCRATCH}/hub/jupyterhub_config.py", CONFIGURATION + line)
    node.defer("systemctl stop test-hub test-hub-proxy; true")
    # The hub would give its own proxy ten seconds, which is too few here.
    node.root("systemd-run --quiet --collect --unit=test-hub-proxy "
              f"-E CONFIGPROXY_AUTH_TOKEN={TOKEN} "
              "configurable-http-proxy --ip 127.0.0.1 --port 8000 --api-ip 127.0.0.1")
    node.wait_until("curl -s http://127.0.0.1:8001", 300)
    node.root(f"systemd-run --quiet --collect --unit=test-hub --working-directory={SCRATCH}/hub "
              "jupyterhub")
    node.wait_until(f"{CURL}/hub/api/users", 600)
    node.root(f"{CURL}/hub/api/users/{user}/server -X POST")


def hub_finding(node):
    found = json.loads(node.try_root("gres check --json").out)["findings"]
    return next((each for each in found if each["code"] == "hub-unfenced"), None)


def test_servers_are_fenced(node):
    line = re.search(r"^c\.Spawner\.cmd.*\n", (TREE / "docs/containers.md").read_text(), re.M)[0]
    start_server(node, line, "alice")
    node.wait_until(f"{CURL}/user/alice/api/kernels | grep -F '[]'", 900)
    kernel = json.loads(node.root(f"{CURL}/user/alice/api/kernels -X POST", seconds=600))["id"]
    node.write(f"{SCRATCH}/cell.py", CELL)

    def cell(command):
        return View.of(node.root(f"python3 {SCRATCH}/cell.py alice {kernel} '{command}'",
                                 seconds=600))

    # A kernel that is still starting loses what it is sent.
    node.wait_until(f"timeout 40 python3 {SCRATCH}/cell.py alice {kernel} date", 600)
    cell("probe").expect(set())
    reserve(node, "alice", "--index=2")
    cell("probe").expect(TESLA)
    cell("gres run --index=0 probe").expect(GPUS[0])
    expect.equal(hub_finding(node), None, "the finding")


def test_an_unfenced_server_is_named(node):
    start_server(node, "", "bob")
    found = expect.eventually(lambda: hub_finding(node), "gres check names the server", 120)
    expect.contains(found["cause"], "bob (pid")
