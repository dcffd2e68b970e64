"""OpenPBS's hook for pam_gres; `gres setup` prints how to import it.

The server copies it to every node. It does nothing on one that has no gres.
"""

import importlib
import json
import os
import re
import subprocess
import time
from typing import Any, Dict, List, Optional, Tuple

pbs: Any = importlib.import_module("pbs")  # which only pbs_python has

GRES = "@bindir@/gres"
NEVER = 3  # the status for a job that this node could not run even if it were idle
OFFLINE = "pam_gres: "  # starts the comment of a vnode that this hook took offline
LIMITS = ("walltime", "file", "pvmem", "vmem", "pcput", "cput")
LEAST_REST = 30  # seconds; by then the server has that comment
PRIVATE = os.path.join(pbs.pbs_conf.get("PBS_MOM_HOME") or pbs.pbs_conf["PBS_HOME"], "mom_priv")
MARKER = os.path.join(PRIVATE, "pam_gres.offline")
FULL_COUNTS = os.path.join(PRIVATE, "pam_gres.counts")  # the admin's, of what this hook has lowered


def gres(words: List[str], description: str = "") -> Tuple[int, str]:
    """Returns the status, with the output or else the reason."""
    done = subprocess.run([GRES, "hook", *words], input=description.encode(),
                          env={"LC_ALL": "C"}, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    text = done.stderr if done.returncode else done.stdout
    return done.returncode, text.decode("ascii", "replace").strip()


def tell(name: str, job: Any, *more: str) -> Tuple[int, str]:
    """Describes the job as qstat would, so that no hook has to wait for the server."""
    limits = {name: job.Resource_List[name] for name in LIMITS}
    return gres([name, job.id, str(job.euser), *more], json.dumps({"Jobs": {job.id: {
        "job_state": "R",
        "exec_host": str(job.exec_host2 or job.exec_host),
        "exec_vnode": str(job.exec_vnode),
        "Resource_List": {key: str(value) for key, value in limits.items() if value is not None},
    }}}))


def own_vnode(event: Any, name: str) -> Any:
    if name not in event.vnode_list:
        event.vnode_list[name] = pbs.vnode(name)
    return event.vnode_list[name]


def set_state(event: Any, name: str, state: int, comment: Optional[str]) -> None:
    own_vnode(event, name).state = state
    own_vnode(event, name).comment = comment


def go_offline(event: Any, reason: str) -> None:
    """Otherwise the server would try this node 21 times at once, and then hold the job."""
    job, here = event.job, pbs.get_local_nodename().split(".")[0]
    hosts = [re.split("[.:/]", item)[0] for item in str(job.exec_host2).split("+")]
    names = {part.split(":")[0]
             for host, chunk in zip(hosts, re.findall(r"\((.*?)\)", str(job.exec_vnode)))
             for part in chunk.split("+") if here in (host, re.split(r"[.:[]", part)[0])}
    with open(MARKER, "a") as marker:
        marker.writelines(name + "\n" for name in names)
    for name in names:
        set_state(event, name, pbs.ND_OFFLINE, OFFLINE + reason.replace(",", ";"))


def come_back(event: Any) -> None:
    if not os.path.exists(MARKER) or time.time() - os.path.getmtime(MARKER) < LEAST_REST:
        return
    with open(MARKER) as marker:
        names = set(marker.read().split())
    for name in names:
        vnode = pbs.server().vnode(name)
        # An admin who has written another comment wants it to stay offline.
        if vnode and str(vnode.comment).startswith(OFFLINE):
            set_state(event, name, pbs.ND_FREE, None)
    os.remove(MARKER)


def report_counts(event: Any, lines: List[str]) -> None:
    """Has the server count only what is in service, or it would keep sending jobs for the rest."""
    in_service = {"ngpus" if name == "gpu" else name: int(count)
                  for name, _, count in (line.partition("=") for line in lines)}
    full: Dict[str, int] = {}
    if os.path.exists(FULL_COUNTS):
        with open(FULL_COUNTS) as file:
            full = json.load(file)
    name = pbs.get_local_nodename()
    vnode = pbs.server().vnode(name) if in_service or full else None
    for resource in {*in_service, *full} if vnode else ():
        try:
            counted = int(vnode.resources_available[resource])
        except Exception:  # each release has its own for a resource that is not defined, or unset
            continue
        wanted = min(full.setdefault(resource, counted), in_service.get(resource, full[resource]))
        if wanted != counted:
            own_vnode(event, name).resources_available[resource] = wanted
        elif counted == full[resource]:
            del full[resource]
    if full:
        with open(FULL_COUNTS + ".new", "w") as file:
            json.dump(full, file)
        os.replace(FULL_COUNTS + ".new", FULL_COUNTS)
    elif os.path.exists(FULL_COUNTS):
        os.remove(FULL_COUNTS)


def set_variables(event: Any, lines: List[str]) -> None:
    for line in lines:
        name, is_set, value = line.partition("=")
        if is_set and not name.startswith("PBS_"):
            event.env[name] = value.replace(",", "\\,")
        elif not is_set and name in event.env:
            event.env[name] = None


def handle(event: Any) -> str:
    """Returns the reason to refuse the event, or nothing."""
    if event.type == pbs.EXECHOST_PERIODIC:
        status, text = gres(["pbs-ready"]) if os.access(GRES, os.X_OK) else (0, "")
        if not status:
            report_counts(event, text.splitlines())
            come_back(event)
    if event.type == pbs.EXECHOST_PERIODIC or not os.access(GRES, os.X_OK):
        return ""
    if event.type == pbs.EXECJOB_BEGIN:
        status, text = tell("pbs-begin", event.job)
        if status not in (0, NEVER):
            go_offline(event, text)
    elif event.type == pbs.EXECJOB_LAUNCH:
        # Our parent is the process that becomes the job's shell, or the task.
        status, text = tell("pbs-launch", event.job, str(os.getppid()))
        if not status:
            set_variables(event, text.splitlines())
    elif event.type == pbs.EXECJOB_ATTACH:
        status, text = tell("pbs-attach", event.job, str(event.pid))
    else:
        # A grant that does not end keeps its GPUs, and gresd goes on trying.
        tell("pbs-end", event.job)
        return ""
    return (text or "gres ended with status %d" % status) if status else ""


refusal = handle(pbs.event())
if refusal:
    pbs.event().reject(refusal)
pbs.event().accept()
