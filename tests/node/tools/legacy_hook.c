/*
 * Lets a cgroup open character devices in the way of NVIDIA's legacy hook: each filter that is
 * attached gives way to a copy that first allows those devices. systemd is not told.
 * Usage: legacy_hook CGROUP_DIRECTORY FILE...
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MOST_FILTERS 64
#define MOST_STEPS 4096
#define READ(member) \
    ((struct bpf_insn){BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, \
                       offsetof(struct bpf_cgroup_dev_ctx, member), 0})
#define UNLESS(value, skip) ((struct bpf_insn){BPF_JMP | BPF_JNE, BPF_REG_2, 0, skip, (int)(value)})

/* The kernel wants the rest of the union to be zero. */
#define CALL(command, ...) \
    ({ \
        static union bpf_attr attr; \
        __VA_ARGS__; \
        int result = (int)syscall(SYS_bpf, command, &attr, sizeof(attr)); \
        if (result < 0) \
            err(1, #command); \
        result; \
    })

static struct bpf_insn program[MOST_STEPS];

static unsigned allow(unsigned n, const char *file)
{
    struct stat status;

    if (stat(file, &status) < 0)
        err(1, "%s", file);
    program[n++] = READ(major);
    program[n++] = UNLESS(major(status.st_rdev), 4);
    program[n++] = READ(minor);
    program[n++] = UNLESS(minor(status.st_rdev), 2);
    program[n++] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0, .imm = 1};
    program[n++] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
    return n;
}

static void replace(int cgroup, uint32_t id, unsigned n)
{
    struct bpf_prog_info info = {.xlated_prog_insns = (uintptr_t)(program + n),
                                 .xlated_prog_len =
                                     (uint32_t)((MOST_STEPS - n) * sizeof(*program))};
    int old = CALL(BPF_PROG_GET_FD_BY_ID, attr.prog_id = id);

    CALL(BPF_OBJ_GET_INFO_BY_FD, attr.info.bpf_fd = old, attr.info.info_len = sizeof(info),
         attr.info.info = (uintptr_t)&info);
    int new = CALL(BPF_PROG_LOAD, attr.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE,
                   attr.insns = (uintptr_t)program, attr.license = (uintptr_t) "MIT",
                   attr.insn_cnt = n + info.xlated_prog_len / (unsigned)sizeof(*program));
    CALL(BPF_PROG_DETACH, attr.target_fd = cgroup, attr.attach_bpf_fd = old,
         attr.attach_type = BPF_CGROUP_DEVICE);
    CALL(BPF_PROG_ATTACH, attr.target_fd = cgroup, attr.attach_bpf_fd = new,
         attr.attach_type = BPF_CGROUP_DEVICE, attr.attach_flags = BPF_F_ALLOW_MULTI);
}

int main(int argc, char **argv)
{
    uint32_t ids[MOST_FILTERS] = {0};
    unsigned n = 0;

    if (argc < 3 || argc > 64)
        errx(2, "usage: legacy_hook CGROUP_DIRECTORY FILE...");
    int cgroup = open(argv[1], O_RDONLY | O_DIRECTORY);
    if (cgroup < 0)
        err(1, "%s", argv[1]);
    for (int i = 2; i < argc; i++)
        n = allow(n, argv[i]);
    CALL(BPF_PROG_QUERY, attr.query.target_fd = cgroup, attr.query.attach_type = BPF_CGROUP_DEVICE,
         attr.query.prog_ids = (uintptr_t)ids, attr.query.prog_cnt = MOST_FILTERS - 1);
    for (const uint32_t *id = ids; *id; id++)
        replace(cgroup, *id, n);
    return 0;
}
