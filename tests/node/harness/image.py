"""The node's disk, kernel and initrd, cached outside the tree by suite and recipe."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

TREE = Path(__file__).resolve().parents[3]
RECIPE = TREE / "tests/node/image"
KERNEL_RECIPE = TREE / "tests/node/kernel"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pam_gres"
# Debian 11 cannot run what a later release has built; see ../build-on-bullseye.
BUILD = TREE / ("build/bullseye" if os.environ.get("SUITE") == "bullseye" else "build")
SUITES = ("bookworm", "trixie", "forky", "bullseye", "enterprise", "containers", "desktop",
          "dmem")


def recipe_hash(suite):
    digest = hashlib.sha256()
    for path in sorted((KERNEL_RECIPE if suite == "dmem" else RECIPE).iterdir()):
        if suite == "dmem" or path.suffix in ("", f".{suite}"):
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:12]


def run_recipe(command, directory):
    log = directory / "build.log"
    with log.open("w") as output:
        built = subprocess.run([*command, directory], stdout=output, stderr=subprocess.STDOUT)
    if built.returncode:
        sys.exit(f"{log.read_text()[-3000:]}\nThe image did not build; see {log}")


def build(suite, directory):
    print(f"Building the {suite} image in {directory}; this takes a few minutes, once.", flush=True)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    if suite == "dmem":
        run_recipe([KERNEL_RECIPE / "build"], directory)
        return
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / "key"],
                   check=True)
    sudo = [] if os.geteuid() == 0 else ["sudo", "--preserve-env=MIRROR"]
    run_recipe([*sudo, RECIPE / "build", suite], directory)


def ensure(suite):
    """Returns the directory of the suite's image, which it builds if the recipe has changed."""
    if suite not in SUITES:
        sys.exit(f"SUITE must be one of {', '.join(SUITES)}, not '{suite}'")
    CACHE.mkdir(parents=True, exist_ok=True)
    directory = CACHE / f"{suite}-{recipe_hash(suite)}"
    with (CACHE / f"{suite}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / ("kernel" if suite == "dmem" else "disk")).exists():
            build(suite, directory)
        if suite == "dmem":  # a kernel for Debian 13's disk; it ignores the initrd
            for name in ("disk", "key", "initrd"):
                (directory / name).unlink(missing_ok=True)
                (directory / name).symlink_to(ensure("trixie") / name)
    return directory
