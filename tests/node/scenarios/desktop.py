"""Workstations: LightDM with Xorg, which root runs, and greetd with sway, which the user runs."""

import shlex

import harness
from harness import expect, image, slurm
from harness.layout import GPUS, SCRATCH, TESLA, UIDS
from harness.view import View

from ._driver import STATE, UUIDS, load_driver
from ._leases import await_no_lease, refused, reserve, run

MODE = "none"
SUITES = ("desktop",)
SLICE = f"/sys/fs/cgroup/user.slice/user-{UIDS['alice']}.slice"
UVM = "/dev/nvidia-uvm"
SCREEN = {"/dev/dri/card0", "/dev/dri/renderD128"}
OTHER = {"/dev/dri/card1", "/dev/dri/renderD129"}
DISPLAY_MANAGER = "/etc/systemd/system/display-manager.service"
SLOW = 240  # seconds for a display server to start
SWAY = ("env WLR_DRM_DEVICES=/dev/dri/card0 WLR_RENDERER=pixman WLR_LIBINPUT_NO_DEVICES=1 "
        f"sway -c {SCRATCH}/sway.conf")
# As GNOME and KDE start theirs.
SWAY_AS_SERVICE = f"systemd-run --user --wait --unit=compositor -E XDG_SESSION_ID {SWAY}"
XORG_CONF = """Section "Device"
    Identifier "screen"
    Driver "modesetting"
    Option "kmsdev" "/dev/dri/card0"
    Option "AccelMethod" "none"
EndSection
Section "ServerFlags"
    Option "AutoAddGPU" "false"
EndSection
Section "Extensions"
    Option "GLX" "false"
EndSection
"""


def use_drm_gpus(node):
    """Has the two virtio GPUs discovered, with a monitor on the first. Neither has lists."""
    status = "/sys/class/drm/card1/card1-*/status"
    node.defer(f"echo detect >{status}; systemctl restart gresd")
    node.preserve("/etc/gres/gres.conf")
    node.root(f"echo off >{status}; rm /etc/gres/gres.conf; systemctl restart gresd")


def expect_drm(view, files, gateway):
    expect.equal({path: view.devices[path] for path in SCREEN | OTHER | {UVM}},
                 {path: "open" if path in files or (gateway and path == UVM) else "EPERM"
                  for path in SCREEN | OTHER | {UVM}}, f"the devices in {view.cgroup}")


class Desktop:
    """alice's. Its first act is a probe."""

    def __init__(self, node, manager, then):
        self.node, self.manager = node, manager
        node.defer(f"systemctl stop {manager}; systemctl reset-failed")
        node.root(f"rm -f {SCRATCH}/first {SCRATCH}/ready /run/greetd.run")
        node.write("/usr/local/bin/session", f"#!/bin/sh\nprobe >{SCRATCH}/first\n"
                   f"exec >{SCRATCH}/session.log 2>&1\n{then}\n", mode="755")
        node.root(f"systemctl restart {manager}")
        node.root(f"await {SLOW} 'test -e {SCRATCH}/ready' || {{ cat {SCRATCH}/session.log; "
                  f"journalctl -n 40 --no-pager; false; }}", seconds=SLOW + 60)
        self.first = View.of(node.root(f"cat {SCRATCH}/first"))

    def run(self, command):
        """Runs a command in the session's scope."""
        return self.node.root(f"echo $$ >/sys/fs/cgroup{self.first.cgroup}/cgroup.procs && "
                              f"exec as-user alice sh -c {shlex.quote(command)}")

    def start(self, redirections):
        """Leaves a process behind that has files open. Returns its pid."""
        return int(self.run(f"exec {redirections}; setsid sleep 9999 >&- 2>&- <&- & echo $!"))

    def probe(self):
        return View.of(self.run("probe"))

    def probe_service(self):
        return View.of(self.run(f"XDG_RUNTIME_DIR=/run/user/{UIDS['alice']} "
                                "systemd-run --user --quiet --pipe probe"))

    def log_out(self):
        self.node.root(f"systemctl stop {self.manager}")


def start_sway(node, command=f"exec {SWAY}"):
    """Returns the desktop and the compositor's pid."""
    node.write(f"{SCRATCH}/sway.conf",
               "xwayland disable\nswaybg_command -\n"
               f"exec swaymsg -t get_outputs | grep -q Virtual && touch {SCRATCH}/ready\n")
    node.write("/etc/greetd/config.toml",
               '[terminal]\nvt = 7\n[general]\nsource_profile = false\n'
               '[default_session]\ncommand = "sleep infinity"\nuser = "_greetd"\n'
               '[initial_session]\ncommand = "/usr/local/bin/session"\nuser = "alice"\n')
    return Desktop(node, "greetd", command), int(node.root("pgrep -x sway"))


def add_contexts(node, pid, *kinds):
    """Has the driver list the process on the tesla, for as long as it lives."""
    for kind in kinds:
        path = f"{STATE}/contexts/{UUIDS[2]}.{pid}.{kind}.9"
        node.root(f"exec 9>{path}; flock 9; setsid tail --pid={pid} -s 0.2 -f /dev/null "
                  ">/dev/null 2>&1 </dev/null &")


def release(node, lease):
    node.root(f"gres release {lease}")
    await_no_lease(node, lease)


def test_lightdm_and_xorg(node):
    use_drm_gpus(node)
    node.write("/etc/X11/xorg.conf", XORG_CONF)
    node.defer("systemctl stop lightdm")
    node.root("systemctl start lightdm")
    node.wait_until("XAUTHORITY=/run/lightdm/root/:0 xwininfo -display :0 -root -tree "
                    "| grep -q lightdm-gtk-greeter", seconds=SLOW)
    expect_drm(run(node, "bob", "-I -G2"), SCREEN | OTHER, gateway=True)

    # Her service manager runs already, so no PAM file calls the module. Nor can gresd be quick.
    remote = node.session("alice")
    expect_drm(remote.probe(), set(), gateway=True)
    node.write("/etc/lightdm/lightdm.conf.d/test.conf",
               "[Seat:*]\nautologin-user=alice\nautologin-session=lightdm-xsession\n"
               "session-wrapper=/usr/local/bin/session\n")
    node.defer("systemctl kill -s CONT gresd")
    node.root("systemctl kill --kill-whom=main -s STOP gresd")
    desktop = Desktop(node, "lightdm", f"xdpyinfo && touch {SCRATCH}/ready && exec xlogo")
    node.root("systemctl kill -s CONT gresd")
    expect_drm(desktop.first, SCREEN, gateway=False)
    expect_drm(desktop.probe_service(), SCREEN, gateway=False)
    expect_drm(remote.probe(), set(), gateway=False)
    expect_drm(node.probe("bob"), set(), gateway=True)

    drawing = desktop.start("3</dev/dri/renderD128")
    server = int(node.root("pgrep -x Xorg"))
    expect_drm(run(node, "bob", "-I -G2"), SCREEN | OTHER, gateway=True)
    await_no_lease(node)
    expect.equal(node.status()["strays"], [], "the strays")
    expect.equal(node.alive(server, drawing), {server, drawing}, "what lives on")
    expect_drm(desktop.probe(), SCREEN, gateway=False)
    desktop.run("XAUTHORITY=~alice/.Xauthority xdpyinfo -display :0 >/dev/null")

    desktop.log_out()
    expect.eventually(lambda: UVM in remote.probe().opens, "the fence follows the logout")
    expect_drm(remote.probe("systemd-run --user --quiet --pipe"), set(), gateway=True)


def test_a_compositor_outlives_leases_without_lists(node):
    use_drm_gpus(node)
    desktop, sway = start_sway(node, SWAY_AS_SERVICE)
    expect_drm(desktop.first, SCREEN, gateway=False)
    expect.contains(node.root(f"cat /proc/{sway}/cgroup; ls -l /proc/{sway}/fd"),
                    "user@1001.service", "/dev/dri/card0")
    expect_drm(run(node, "bob", "-I -G2"), SCREEN | OTHER, gateway=True)
    await_no_lease(node)

    lease = reserve(node, "alice", "-G2")
    expect_drm(desktop.probe(), SCREEN | OTHER, gateway=True)
    drawing = desktop.start("3</dev/dri/renderD128 4</dev/dri/renderD129")
    computing = desktop.start(f"3</dev/dri/renderD128 4<{UVM}")
    remote = node.session("alice")
    remote.run(f"cp /bin/sleep {SCRATCH}/sway")
    namesake = int(remote.run(f"{SCRATCH}/sway 9999 3</dev/dri/renderD128 >&- 2>&- & echo $!"))
    node.wait_until(f"test -e /proc/{namesake}/fd/3")
    release(node, lease)
    expect.equal(node.alive(sway, drawing, computing, namesake), {sway, drawing}, "what lives on")
    expect_drm(desktop.probe(), SCREEN, gateway=False)
    expect_drm(run(node, "bob", "-I -G2"), SCREEN | OTHER, gateway=True)

    node.policy("ScreenGPUs=none")
    expect.eventually(lambda: UVM in desktop.probe().opens, "the fence follows the policy")
    expect_drm(desktop.probe(), set(), gateway=True)
    expect.equal(node.alive(sway), {sway}, "the compositor")


def test_no_computing_on_anothers_gpu(node):
    load_driver(node, autodetect=False)
    node.policy("ScreenGPUs=2")
    # With a GPU at its start, the compositor can have the gateway open.
    own = reserve(node, "alice", "--index=0")
    desktop, sway = start_sway(node, f"exec {SWAY} 7</dev/nvidia2 8<{UVM}")
    desktop.first.expect(GPUS[0] | TESLA)
    editor, browser = desktop.start("3</dev/nvidia2"), desktop.start("3</dev/nvidia2")
    add_contexts(node, editor, "G")
    add_contexts(node, browser, "C", "G")
    add_contexts(node, sway, "C", "G")
    drawing = {sway, editor, browser}

    # The end of her own lease of that GPU takes what computes, and what draws for an ssh login.
    lease = reserve(node, "alice", "-G tesla:1")
    on_tesla = f"CUDA_VISIBLE_DEVICES={UUIDS[2]} gpu_work 0"
    computing = int(desktop.run(on_tesla))
    remote = int(node.login("alice", f"FAKE_CONTEXT=G.4 {on_tesla}"))
    training = int(desktop.run(f"CUDA_VISIBLE_DEVICES={UUIDS[0]} gpu_work 0"))
    release(node, lease)
    expect.equal(node.alive(*drawing, computing, remote, training), drawing | {training})

    reserve(node, "bob", "-I -G tesla:1")
    bobs = int(node.root("as-user bob gres run -- gpu_work -f 0 >/dev/null 2>&1 & echo $!"))
    intruder = int(desktop.run(on_tesla))
    expect.eventually(lambda: not node.alive(intruder), "the intruder is killed", seconds=15)
    expect.equal(node.alive(*drawing, training, bobs), drawing | {training, bobs})

    release(node, own)
    view = desktop.probe()
    expect.equal((view.gres, view.devices[UVM]), (TESLA, "EPERM"), "without a lease")
    expect.contains(desktop.run(f"{on_tesla} 2>&1 || true"), "CUDA has no device")
    expect.equal(node.alive(*drawing, training, bobs), drawing | {bobs})


@harness.in_mode("slurm")
def test_a_desktop_outlives_the_last_job(node):
    node.policy("ScreenGPUs=2")
    job = slurm.submit(node, "alice", "--gres=gpu:tesla:1")
    # This site has the module admit the desktop's logins too.
    node.preserve("/etc/pam.d/login")
    node.root("sed -i 's/pam_gres.so.*/& services=greetd/' /etc/pam.d/login")
    desktop, sway = start_sway(node, SWAY_AS_SERVICE)
    desktop.first.expect(TESLA)
    drawing = desktop.start("3</dev/nvidia2")
    remote = node.session("alice")
    remote.probe().expect(TESLA)
    job.cancel()
    remote.wait()
    await_no_lease(node)
    expect.equal(node.alive(sway, drawing), {sway, drawing}, "what lives on")
    view = desktop.probe_service()
    expect.equal((view.gres, view.devices[UVM]), (TESLA, "EPERM"), "without a job")
    expect.contains(node.refused("alice"), "no running job")


@harness.long
@harness.only_on(*image.SUITES)
def test_only_a_graphical_session_on_a_seat_has_the_screen(node):
    """With systemd in the place of a display manager, so that each release's logind is tried."""
    def session(kind, terminal, script):
        node.root(f"systemd-run --wait --uid=alice -p PAMName=seat -p TTYPath=/dev/{terminal} "
                  f"-E XDG_SESSION_TYPE={kind} sh -c "
                  + shlex.quote(f"exec >{SCRATCH}/seat; probe; echo on $$XDG_SEAT; {script}"))
        output = node.root(f"cat {SCRATCH}/seat")
        expect.contains(output, "on seat0")
        return output

    use_drm_gpus(node)
    node.write("/etc/pam.d/seat", "auth required pam_permit.so\naccount required pam_permit.so\n"
                                  "session required pam_systemd.so\n")
    remote = node.session("alice")
    expect_drm(remote.probe(), set(), gateway=True)
    node.preserve(DISPLAY_MANAGER)
    node.root(f"ln -sf /dev/null {DISPLAY_MANAGER}; systemctl restart gresd")
    node.wait_until("test -e /run/systemd/system/session-.scope.d/50-pam-gres.conf")
    expect_drm(View.of(session("tty", "tty3", "")), set(), gateway=True)

    node.defer("systemctl kill -s CONT gresd")
    node.root("kill -STOP $(systemctl show --value -p MainPID gresd)")
    output = session("wayland", "tty4", "exec 3</dev/dri/renderD128; "
                     "setsid sleep 9999 >&- 2>&- <&- &")
    node.root("systemctl kill -s CONT gresd")
    expect_drm(View.of(output), SCREEN, gateway=False)

    expect.eventually(lambda: UVM in remote.probe().opens, "the fence follows the logout")
    expect_drm(remote.probe("systemd-run --user --quiet --pipe"), set(), gateway=True)
    # What she has left behind is no desktop any more.
    refused(node, "bob", "run -I -G2 probe", 125, "(sleep) without a lease")
    node.policy("ScreenGPUs=none")
    node.wait_until("! test -e /run/systemd/system/session-.scope.d")


def test_gdms_greeter_is_not_fenced_and_its_neighbour_is(node):
    """GDM gives its greeter a home there, and a service manager, whose PAM file has the module."""
    node.defer("rm -rf /run/gdm3")
    node.root("mkdir -p /run/gdm3/home")
    views = []
    for user, uid, home in [("gdm-greeter", 60578, "/run/gdm3/home"), ("erin", 60579, SCRATCH)]:
        node.defer(f"systemctl stop user-{uid}.slice; userdel {user}")
        node.root(f"useradd -m -u {uid} -d {home}/{user} {user} && systemctl start user@{uid}")
        node.root("systemctl restart gresd; gres status")
        views.append(View.of(node.root(f"as-user {user} env XDG_RUNTIME_DIR=/run/user/{uid} "
                                       "systemd-run --user --quiet --pipe probe")))
    views[0].expect_unconfined()
    views[1].expect(set())
