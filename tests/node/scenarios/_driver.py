"""NVIDIA's driver for the node's GPUs: a tmpfs for its part of /proc, and tests/gpu's libraries."""

import re

from harness.layout import SCRATCH

DRIVER = "/proc/driver/nvidia"
STATE = "/run/fake-gpu"
CAPS_MAJOR = 400
LIBRARIES = "/usr/lib/x86_64-linux-gnu/lib{nvidia-ml,cuda}.so.1"
MODELS = ["A100", "A100", "Tesla", "A100"]
UUIDS = [f"GPU-{n}{'0' * 7}-1111-2222-3333-444444444444" for n in range(4)]
SLICE_UUIDS = [f"MIG-{n}{'a' * 7}-1111-2222-3333-444444444444" for n in (1, 2)]
# In another order than the minors', as NVML's often is.
DEVICES = [*(f"gpu {n} 0 {UUIDS[n]} {MODELS[n]}" for n in (2, 0, 1)), f"gpu 3 1 {UUIDS[3]} A100",
           *(f"slice {n + 1} 0 {uuid} A100 MIG 1g.5gb" for n, uuid in enumerate(SLICE_UUIDS))]


def putting(path, text):
    return f"install -D -m 444 /dev/stdin {DRIVER}/{path} <<<'{text}'"


def adding_gpu(minor, model, uuid):
    return putting(f"gpus/0000:{minor + 1:02x}:00.0/information",
                   f"Model: \t{model}\nGPU UUID: \t{uuid}\nDevice Minor: \t{minor}")


def adding_slice(instance, first_capability):
    return [putting(f"capabilities/gpu3/mig/{path}/access",
                    f"DeviceFileMinor: {first_capability + n}")
            for n, path in enumerate([f"gi{instance}", f"gi{instance}/ci0"])]


def add_slice(node, instance, first_capability):
    node.root(" && ".join(adding_slice(instance, first_capability)))


def set_devices(node, lines):
    node.root(f"cat >{STATE}/new && mv {STATE}/new {STATE}/devices", stdin="\n".join(lines))


def set_facts(node, **facts):
    """Writes the files that tests/gpu/driver.h lists; ecc_2 is ecc.2. None removes one."""
    paths = {STATE + "/" + re.sub(r"_(?=\d)", ".", name): value for name, value in facts.items()}
    node.root("; ".join(f"rm -f {path}" if value is None else f"echo {value} >{path}"
                        for path, value in paths.items()))


def load_driver(node, libraries=True, autodetect=True, **facts):
    """With `autodetect`, gres.conf asks the driver; else the usual one stays."""
    # Lazily, as gresd may be reading them just then.
    node.defer(f"umount -l /proc/driver /proc/devices; rm -rf {STATE} {LIBRARIES}; systemctl stop "
               "gresd; rm -f /run/gres/drivers* /run/gres/users/*/spared; systemctl start gresd")
    node.root(" && ".join([
        f"sed '1a {CAPS_MAJOR} nvidia-caps' /proc/devices >{SCRATCH}/devices",
        f"mount --bind {SCRATCH}/devices /proc/devices",
        "mount -t tmpfs driver /proc/driver",
        f"install -d -m 1777 {STATE}/contexts",
        *(adding_gpu(minor, model, UUIDS[minor]) for minor, model in enumerate(MODELS)),
        *adding_slice(1, 21), *adding_slice(2, 30),
        putting("params", "ModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 0\n"
                          "DeviceFileMode: 438")]))
    if libraries:
        set_devices(node, DEVICES)
        node.root("ln -s /opt/node/lib{nvidia-ml,cuda}.so.1 /usr/lib/x86_64-linux-gnu/")
    if facts:
        set_facts(node, **facts)
    if autodetect:
        node.write("/etc/gres/gres.conf", "AutoDetect=nvml\nName=nic File=/dev/nic[0-1]\n")
    node.root("systemctl restart gresd")


def work(shell, arguments=""):
    """Starts gpu_work with every GPU in sight that the shell can open. Returns its pids."""
    output = shell.run(f"env -u CUDA_VISIBLE_DEVICES gpu_work {arguments}")
    return [int(pid) for pid in output.split()]
