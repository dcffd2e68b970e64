"""The QEMU process, and ssh to it. There is one node at a time, which processes take turns on."""

import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from . import image

STATE = image.CACHE / "node"
TURNS = []  # the lock, while this process holds it
FIRST_BOOT_SECONDS = 180  # now and then an emulated boot hangs, and a second one works
BOOT_SECONDS = 600
IDLE_SAMPLE = 0.1
# Most of these spare the emulator work; without norandmaps it translates libc anew for every
# process. fbcon=map:7 keeps the console off the frame buffers. panic=1 boots again if the kernel
# crashes, as it now and then does under the emulator while it patches itself at boot.
KERNEL_OPTIONS = ("root=/dev/vda rw console=ttyS0 quiet panic=1 norandmaps mitigations=off "
                  "nowatchdog numa_balancing=disable cgroup.memory=nokmem psi=0 "
                  "init_on_alloc=0 hardened_usercopy=off tsc=reliable cryptomgr.notests fbcon=map:7 "
                  "systemd.mask=serial-getty@ttyS0.service systemd.mask=getty-static.service")
SECURITY_OPTIONS = {"enterprise": "lsm=yama,selinux audit=1"}


@contextlib.contextmanager
def turn():
    """Holds the node. The first lock is the queue: without it, whoever lets go wins again."""
    if TURNS:
        yield
        return
    STATE.mkdir(parents=True, exist_ok=True)
    with (STATE / "queue.lock").open("w") as queue, (STATE / "node.lock").open("w") as lock:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(lock, fcntl.LOCK_EX)
        fcntl.flock(queue, fcntl.LOCK_UN)
        TURNS.append(lock)
        try:
            yield
        finally:
            TURNS.pop()


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def qemu_command(suite, directory, port):
    security = SECURITY_OPTIONS.get(suite, "lsm=yama audit=0")
    command = [
        "qemu-system-x86_64", "-machine", "q35,i8042=off,sata=off,smbus=off", "-nodefaults",
        "-display", "none", "-accel", "tcg,thread=multi,tb-size=1024", "-cpu", "Nehalem",
        "-smp", "8,sockets=2,cores=2,threads=2", "-m", "3G",
        "-kernel", directory / "kernel", "-initrd", directory / "initrd",
        "-append", f"{KERNEL_OPTIONS} {security}", "-serial", f"file:{STATE / 'console.log'}",
        "-drive", f"file={directory / 'disk'},format=raw,if=none,id=disk,snapshot=on",
        "-device", "virtio-blk-pci,drive=disk,bus=pcie.0",
        "-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
        "-device", "virtio-net-pci,netdev=net,bus=pcie.0,romfile=",
        "-device", "virtio-rng-pci,bus=pcie.0",
    ]
    for n in (0, 1):
        command += [
            "-object", f"memory-backend-ram,id=ram{n},size=1536M",
            "-numa", f"node,nodeid={n},cpus={4 * n}-{4 * n + 3},memdev=ram{n}",
            "-device", f"pxb-pcie,id=pxb{n},bus=pcie.0,bus_nr={64 * (n + 1)},numa_node={n}",
            "-device", f"pcie-root-port,id=port{n},bus=pxb{n},chassis={n + 1}",
            "-device", f"virtio-gpu-pci,bus=port{n},xres=64,yres=64",
        ]
    return command


def start_time(pid):
    """Tells a process from a later one with its pid. None if it is gone."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else fields[19]


class Machine:
    def __init__(self, suite, directory, port, pid, started):
        self.suite, self.directory, self.port = suite, Path(directory), port
        self.pid, self.started = pid, started

    @classmethod
    def find(cls):
        """The node that is up, or None."""
        try:
            machine = cls(**json.loads((STATE / "machine.json").read_text()))
        except FileNotFoundError:
            return None
        return machine if machine.running() else None

    @classmethod
    def boot(cls, suite, keep, patience=FIRST_BOOT_SECONDS):
        """Unless it is to be kept, the node dies with this process, however that ends."""
        directory, port = image.ensure(suite), free_port()
        guard = [] if keep else ["setpriv", "--pdeathsig", "KILL"]
        with (STATE / "qemu.log").open("w") as log:
            qemu = subprocess.Popen(guard + qemu_command(suite, directory, port), stdout=log,
                                    stderr=log, stdin=subprocess.DEVNULL, start_new_session=True)
        machine = cls(suite, directory, port, qemu.pid, start_time(qemu.pid))
        (STATE / "machine.json").write_text(json.dumps(vars(machine), default=str))
        machine.disconnect()  # from a node that has just been stopped
        print(f"Booting the {suite} node ", end="", flush=True)
        try:
            seconds = machine.await_ssh(lambda: print(".", end="", flush=True), patience)
        except SystemExit:
            if patience == BOOT_SECONDS:
                raise
            print(" it did not come up", flush=True)
            return cls.boot(suite, keep, BOOT_SECONDS)
        print(f" {seconds:.0f} s", flush=True)
        return machine

    def running(self):
        return self.started is not None and start_time(self.pid) == self.started

    def await_idle(self, patience=5):
        """Waits until the node has cleared up after a command, as the emulator's CPU time shows."""
        def used():
            fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        for _ in range(round(patience / IDLE_SAMPLE)):
            before = used()
            time.sleep(IDLE_SAMPLE)
            if used() - before < IDLE_SAMPLE / 3:
                return

    def stop(self):
        if self.running():
            os.kill(self.pid, signal.SIGKILL)
        while self.running():
            time.sleep(0.1)

    def ssh_options(self):
        """What ssh, scp and sftp need. No configuration or agent of the caller's is used."""
        settings = [f"Port={self.port}", f"IdentityFile={self.directory / 'key'}",
                    "IdentitiesOnly=yes", "IdentityAgent=none", "StrictHostKeyChecking=no",
                    "UserKnownHostsFile=/dev/null", "KexAlgorithms=curve25519-sha256",
                    "BatchMode=yes", "LogLevel=INFO"]
        return ["-F", "/dev/null", *(f"-o{setting}" for setting in settings)]

    def ssh(self, user, *options):
        """The command for a new login. The first value that ssh sees of an option wins."""
        return ["ssh", *options, *self.ssh_options(), f"{user}@127.0.0.1"]

    def root_ssh(self):
        """The command for root's standing connection, which costs no login."""
        return self.ssh("root", f"-oControlPath={STATE / 'control'}", "-oLogLevel=ERROR")

    def connect(self):
        """Opens root's standing connection if it is not open. Returns whether it is."""
        quiet = dict(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        control = f"-oControlPath={STATE / 'control'}"
        if subprocess.run(self.ssh("root", control, "-Ocheck"), **quiet).returncode == 0:
            return True
        (STATE / "control").unlink(missing_ok=True)
        master = self.ssh("root", control, "-MNf", "-oConnectTimeout=10")
        return subprocess.run(master, start_new_session=True, **quiet).returncode == 0

    def disconnect(self):
        subprocess.run(self.ssh("root", f"-oControlPath={STATE / 'control'}", "-Oexit"),
                       capture_output=True)

    def await_ssh(self, tick=lambda: None, patience=BOOT_SECONDS):
        began = time.monotonic()
        while not self.connect():
            if not self.running() or time.monotonic() - began > patience:
                self.stop()
                logs = [(STATE / name) for name in ("qemu.log", "console.log")]
                tails = [log.read_text(errors="replace")[-2000:] for log in logs if log.exists()]
                sys.exit("\n".join(["", *tails, "The node did not come up."]))
            tick()
            time.sleep(1)
        return time.monotonic() - began
