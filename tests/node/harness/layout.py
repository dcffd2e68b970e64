"""What the virtual node has. guest/gres.conf and guest/make-devices make it so."""

UIDS = {"root": 0, "alice": 1001, "bob": 1002, "carol": 1003, "dave": 1004, "admin": 1005}

# Two sockets of two cores of two threads: core n is CPUs 2n and 2n + 1.
SOCKETS = [{0, 1, 2, 3}, {4, 5, 6, 7}]
ALL_CPUS = SOCKETS[0] | SOCKETS[1]

CAP = "/dev/nvidia-caps/nvidia-cap"
# The files of each GPU, by index. The four shards are of GPU 1.
GPUS = [
    {"/dev/nvidia0"},                          # a100, socket 0
    {"/dev/nvidia1"},                          # a100, socket 0
    {"/dev/nvidia2"},                          # tesla, socket 1
    {"/dev/nvidia3", f"{CAP}21", f"{CAP}22"},  # 1g.5gb, socket 1
    {"/dev/nvidia3", f"{CAP}30", f"{CAP}31"},  # 1g.5gb, socket 1
]
TESLA = GPUS[2]
NICS = [{"/dev/nic0"}, {"/dev/nic1"}]
GRES_FILES = set().union(*GPUS, *NICS)
# No GRES, so they must open for everyone.
COMMON_FILES = {"/dev/null", "/dev/fuse", "/dev/nvidiactl", "/dev/nvidia-uvm"}

POLICY = "/etc/security/pam_gres.conf"
SCRATCH = "/tmp/scratch"  # anyone may write there; emptied after each test
