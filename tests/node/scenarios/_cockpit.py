"""Cockpit on the node, and a user's browser on its page."""

import contextlib
import socket
import subprocess

from harness import expect
from harness.browser import Browser
from harness.install import NODE_PAGE_DEB
from harness.layout import SCRATCH
from harness.machine import free_port
from harness.view import View

from ._leases import NUMBERS

SUITES = ("bookworm", "trixie")
COCKPIT_DEB = "/opt/cockpit-ws.deb"
USERS = ["alice", "bob", "carol", "dave", "admin"]
PASSWORD = "gpu-demo"
BECOME_ADMIN = """
const superuser = cockpit.dbus(null, {bus: "internal"}).proxy("cockpit.Superuser", "/superuser");
superuser.wait(() => (arguments[0] ? superuser.Start("sudo") : superuser.Stop())
    .then(() => arguments[1](null), error => arguments[1](String(error))));
"""


def install(node):
    """cockpit-ws stays afterwards, as it is slow to install, but no longer listens."""
    node.defer("systemctl disable -q --now cockpit.socket cockpit; dpkg -r pam-gres-cockpit")
    node.preserve("/etc/shadow")
    node.write("/etc/sudoers.d/cockpit", "admin ALL=(ALL) NOPASSWD: ALL\n", "440")
    node.root(f"dpkg -i {NODE_PAGE_DEB} $([ -e /etc/pam.d/cockpit ] || echo {COCKPIT_DEB}) && "
              "systemctl reset-failed && systemctl start cockpit.socket && chpasswd -c SHA256",
              stdin="".join(f"{user}:{PASSWORD}\n" for user in USERS), seconds=600)


class Tunnel(contextlib.AbstractContextManager):
    """Cockpit wants no TLS from the node's own loopback, where this tunnel ends."""

    def __init__(self, node):
        self.port = free_port()
        self.address = f"http://127.0.0.1:{self.port}"
        self.ssh = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *node.machine.ssh(
                "root", "-N", "-oLogLevel=ERROR", f"-L127.0.0.1:{self.port}:127.0.0.1:9090")],
            stdin=subprocess.DEVNULL, start_new_session=True)
        expect.eventually(self.listens, "the tunnel to Cockpit", 120)

    def listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __exit__(self, *_):
        self.ssh.kill()
        self.ssh.wait()


class Page(Browser):
    """Logs in. Its methods then act within the page's frame."""

    def __init__(self, node, user, zone="UTC"):
        self.tunnel, self.user = Tunnel(node), user
        super().__init__(node, zone)

    def __exit__(self, *failure):
        super().__exit__(*failure)
        self.tunnel.__exit__()

    def try_login(self):
        self.node.note(f"{self.user} logs in to Cockpit")
        self.driver.get(f"{self.tunnel.address}/gres")
        name = self.element("#login-user-input")
        expect.eventually(name.is_displayed, "the login form", 90)
        name.send_keys(self.user)
        self.element("#login-password-input").send_keys(PASSWORD + "\n")

    def log_in(self):
        self.try_login()
        self.enter("gres")
        self.element("nav a", 180)
        return self

    def enter(self, name):
        self.driver.switch_to.default_content()
        self.driver.switch_to.frame(self.element(f"iframe[name$='/{name}'][data-loaded]", 180))

    def open_alone(self):
        """A new window with only the page, which asks gres just as it does within the shell."""
        self.driver.switch_to.new_window("window")
        self.driver.get(f"{self.tunnel.address}/cockpit/@localhost/gres/index.html")
        self.element("nav a", 180)
        assert not self.script("return cockpit.hidden"), "a page that would ask nothing"

    def set_admin(self, is_on=True):
        """What the shell's button for administrative access does."""
        expect.equal(self.driver.execute_async_script(BECOME_ADMIN, is_on), None, "the error")

    def confirm(self, verb, *outcome):
        """Sends the open form, and returns what the page tells."""
        self.script("document.getElementById('outcome').replaceChildren()")
        self.click(verb)
        return self.shows("Done", *outcome, within="#outcome")

    def is_refused(self, verb, *words):
        self.click(verb)
        return self.shows("Not done", *words, within="dialog [role=alert]")

    def probe_terminal(self):
        """The View of a command that is typed into Cockpit's terminal."""
        path = f"{SCRATCH}/terminal.{next(NUMBERS)}"
        self.script("cockpit.jump('/system/terminal')")
        self.enter("system/terminal")
        self.node.wait_until(f"ps -u {self.user} -o tty=,comm= | grep -q 'pts.* bash'", 120)
        self.element(".xterm-helper-textarea").send_keys(f"probe >{path}.new; mv {path}{{.new,}}\n")
        self.node.wait_until(f"[ -e {path} ]", 120)
        self.script("cockpit.jump('/gres')")
        self.enter("gres")
        return View.of(self.node.root(f"cat {path}"))

    def probe(self):
        """The View of the Cockpit session, which the terminal shares, without the typing."""
        return View.of(self.driver.execute_async_script(
            "cockpit.spawn(['/usr/local/bin/probe']).then(arguments[0], arguments[0])"))


@contextlib.contextmanager
def page_of(node, user, **how):
    with Page(node, user, **how) as page:
        yield page.log_in()
        expect.equal([line for line in page.console() if "/gres/" in line], [], "the page's errors")
