"""Users from OpenLDAP, through sssd."""

import json

from harness import expect, in_mode, only_on
from harness.layout import GPUS, SCRATCH, TESLA

from ._leases import leases

MODE = "none"

BASE = "dc=example,dc=org"
# Name: uid. The first does not fit a signed int, and the last is below UID_MIN.
USERS = {"erin": 3_000_000_001, "finn": 70_002, "low": 777}
ERIN, FINN, LOW = (f"{name}@example.org" for name in USERS)
GROUPS = 300
SLAPD = f"""include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
modulepath /usr/lib/ldap
moduleload back_mdb
sizelimit unlimited
pidfile {SCRATCH}/slapd.pid
database mdb
suffix {BASE}
directory {SCRATCH}/ldap
"""
SSSD = f"""[sssd]
domains = example.org
services = nss, pam
[domain/example.org]
id_provider = ldap
ldap_uri = ldap://127.0.0.1
ldap_search_base = {BASE}
ldap_id_use_start_tls = false
use_fully_qualified_names = true
case_sensitive = false
# The emulator is slow.
timeout = 120
ldap_search_timeout = 120
ldap_opt_timeout = 120
ldap_network_timeout = 120
"""
STOP_SLAPD = f"pkill -F {SCRATCH}/slapd.pid; await 40 '! pidof slapd'"


def entries():
    yield f"dn: {BASE}\nobjectClass: domain\n"
    for name, uid in USERS.items():
        yield (f"dn: uid={name},{BASE}\nobjectClass: account\nobjectClass: posixAccount\n"
               f"cn: {name}\nuidNumber: {uid}\ngidNumber: 80000\nloginShell: /bin/bash\n"
               f"homeDirectory: /home/{name}\n")
    for number in range(GROUPS):
        yield (f"dn: cn=team {number},{BASE}\nobjectClass: posixGroup\n"
               f"gidNumber: {80000 + number}\nmemberUid: erin\n")


def start_directory(node):
    node.write(f"{SCRATCH}/slapd.conf", SLAPD)
    node.write("/etc/sssd/sssd.conf", SSSD, mode="600")
    slices = " ".join(f"user-{uid}.slice" for uid in USERS.values())
    # sssd leaves its sockets, and pam_sss would log an error for them at each later login.
    node.defer(f"systemctl stop sssd {slices}; {STOP_SLAPD}; find /var/lib/sss -type s -delete; "
               f"rm -rf /var/lib/sss/{{db,mc}}/* /home/{{{','.join(USERS)}}}")
    node.root(f"mkdir {SCRATCH}/ldap && slapadd -q -f {SCRATCH}/slapd.conf",
              stdin="\n".join(entries()))
    node.root(f"slapd -f {SCRATCH}/slapd.conf -h ldap://127.0.0.1 && systemctl restart sssd")
    for name, uid in USERS.items():
        node.root(f"cp -a /home/alice /home/{name} && chown -R {uid} /home/{name}")
    expect.equal(node.root(f"id -G {ERIN} | wc -w", seconds=300), f"{GROUPS}\n", "erin's groups")


@only_on("enterprise")
def test_leases_and_the_directory_down(node):
    start_directory(node)
    node.policy("KillGrace=1s", f'Match Group="team {GROUPS - 1}@example.org" MaxGRES=gpu:1',
                f"Match User={LOW} NoGrant=deny")
    lease = node.login(ERIN, "gres reserve -G tesla:1").strip()
    expect.equal((leases(node)[lease]["user"], leases(node)[lease]["uid"]), (ERIN, USERS["erin"]))
    shell = node.session(ERIN.upper())
    shell.probe().expect(TESLA)
    expect.contains(shell.probe().cgroup, f"/user-{USERS['erin']}.slice/")
    expect.contains(node.try_login(ERIN, "gres reserve -I -G a100:2").err, "MaxGRES")
    node.probe(FINN, "gres run -I -G a100:2 --").expect(GPUS[0] | GPUS[1])
    node.refused(LOW)
    holder = shell.hold("/dev/nvidia2")

    # sssd answers from its cache.
    node.root(f"{STOP_SLAPD}; systemctl restart sssd")
    node.probe(ERIN).expect(TESLA)
    node.probe(FINN).expect(set())

    # Nobody knows erin any more.
    node.root("systemctl stop sssd 'sssd-*.socket'; rm /var/lib/sss/mc/*")
    node.root(f"! id {ERIN}")
    node.probe("admin").expect_unconfined()
    expect.contains(node.root("gres status"), ERIN)
    node.root(f"gres check --quiet && gres release {lease} && journalctl --sync")
    expect.equal(node.alive(holder), set(), "holders that are left")
    history = json.loads(node.root(f"gres history --json --user {ERIN}"))["grants"]
    expect.equal((history[-1]["id"], history[-1]["uid"]), (lease, USERS["erin"]))


@only_on("enterprise")
@in_mode("slurm")
def test_a_job(node):
    start_directory(node)
    expect.contains(node.refused(ERIN), "no running job")
    job = node.root(f"cd /tmp; setpriv --reuid {ERIN} --regid 80000 --init-groups sbatch "
                    "--parsable -o /dev/null --gres=gpu:tesla:1 --wrap 'sleep infinity'").strip()
    node.wait_until(f"[ -e /run/gres/users/{USERS['erin']}/grant.{job} ]")
    shell = node.session(ERIN)
    shell.probe().expect(TESLA)
    node.refused(FINN)
    node.root(f"scancel {job}")
    assert shell.wait(60) != 0, "the login was not cut off"
