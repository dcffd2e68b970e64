/*
 * Makes the kernel refuse new device filters below a cgroup, by attaching one that allows
 * everything and does not share. systemd carries on as if its own had been attached.
 * Usage: block_filters on|off CGROUP_DIRECTORY
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load_allow_all(void)
{
    static const struct bpf_insn program[] = {
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0, .imm = 1},
        {.code = BPF_JMP | BPF_EXIT},
    };
    static union bpf_attr load;

    load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load.insns = (uintptr_t)program;
    load.insn_cnt = sizeof(program) / sizeof(program[0]);
    load.license = (uintptr_t) "MIT";

    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    if (fd < 0)
        err(1, "cannot load the filter");
    return fd;
}

int main(int argc, char **argv)
{
    static union bpf_attr call;

    if (argc != 3)
        errx(2, "usage: block_filters on|off CGROUP_DIRECTORY");
    int on = strcmp(argv[1], "on") == 0;
    int cgroup = open(argv[2], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup < 0)
        err(1, "%s", argv[2]);

    call.target_fd = (uint32_t)cgroup;
    call.attach_type = BPF_CGROUP_DEVICE;
    call.attach_bpf_fd = (uint32_t)load_allow_all();
    if (syscall(SYS_bpf, on ? BPF_PROG_ATTACH : BPF_PROG_DETACH, &call, sizeof(call)) < 0 &&
        (on || errno != ENOENT))
        err(1, "cannot change the filter of %s", argv[2]);
    return 0;
}
