"""What tools/probe.c saw: the kernel's verdict on one process."""

import json

from . import expect
from .layout import ALL_CPUS, COMMON_FILES, GRES_FILES

MARK = '{"probe":'


class View:
    def __init__(self, line):
        facts = json.loads(line)
        self.uid, self.cgroup, self.memory = facts["uid"], facts["cgroup"], facts["memory"]
        self.unit = self.cgroup.rpartition("/")[2]
        self.cpus, self.widest = set(facts["cpus"]), set(facts["widest"])
        self.env = dict(entry.partition("=")[::2] for entry in facts["env"])
        self.devices = facts["devices"]  # path: "open" or the name of an errno
        self.opens = {path for path, verdict in self.devices.items() if verdict == "open"}
        self.gres = self.opens & GRES_FILES

    @classmethod
    def all_in(cls, output):
        return [cls(line[line.index(MARK):]) for line in output.splitlines() if MARK in line]

    @classmethod
    def of(cls, output):
        views = cls.all_in(output)
        assert len(views) == 1, f"expected one probe's output, got {output!r}"
        return views[0]

    def expect(self, files, cpus=None):
        """These GRES files open, the filter denies the rest, and what is no GRES still opens."""
        where = f"in {self.cgroup}"
        expect.equal(self.gres, set(files), f"GRES files that open {where}")
        for path in GRES_FILES - self.gres:
            expect.equal(self.devices.get(path), "EPERM", f"{path} {where}")
        expect.equal(COMMON_FILES - self.opens, set(), f"common devices that are shut {where}")
        if cpus is not None:
            expect.equal(self.cpus, set(cpus), f"CPUs {where}")
            expect.equal(self.widest, set(cpus), f"CPUs that taskset can get {where}")
        return self

    def expect_like(self, *jobs):
        """It has what these jobs' own steps have, together."""
        return self.expect(set().union(*(job.view.gres for job in jobs)),
                           set().union(*(job.view.widest for job in jobs)))

    def expect_unconfined(self):
        return self.expect(GRES_FILES, ALL_CPUS)

    def __repr__(self):
        return f"View({sorted(self.gres)}, CPUs {sorted(self.cpus)}, {self.cgroup})"
