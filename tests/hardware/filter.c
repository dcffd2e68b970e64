/* A device filter such as systemd makes of DevicePolicy=strict, for a machine without systemd. */
#include "tests/hardware/hardware.h"

#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { TYPE = BPF_REG_2, MAJOR = BPF_REG_3, MINOR = BPF_REG_4, ANY = -1 };

struct code {
    struct pool *pool;
    struct bpf_insn *at;
    size_t n;
};

static void emit(struct code *code, int operation, unsigned target, unsigned source, int offset,
                 int value)
{
    *PUSH(code->pool, code->at, code->n) =
        (struct bpf_insn){(uint8_t)operation, target & 15U, source & 15U, (int16_t)offset, value};
}

static void emit_return(struct code *code, bool allowed)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* An entry is /dev/char/195:0, char-195 or char-*, or the same with block. */
static void emit_entry(struct code *code, const char *entry)
{
    char *cursor = strpbrk(entry, "0123456789");
    int wanted[] = {strstr(entry, "block") ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR, ANY, ANY};
    int tests = 1;

    for (; cursor && tests < 3; cursor = *cursor == ':' ? cursor + 1 : NULL)
        wanted[tests++] = (int)strtol(cursor, &cursor, 10);
    for (int i = 0; i < tests; i++)
        emit(code, BPF_JMP | BPF_JNE | BPF_K, TYPE + i, 0, tests - i + 1, wanted[i]);
    emit_return(code, true);
}

static const char *own_cgroup(struct pool *pool)
{
    struct strv lines = split(pool, file_value(pool, "/proc/self/cgroup"), "\n");
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const char *root = NULL, *own = "";

    for (struct mntent *mount; mounts && !root && (mount = getmntent(mounts));)
        root = streq(mount->mnt_type, "cgroup2") ? pool_strdup(pool, mount->mnt_dir) : NULL;
    if (mounts)
        (void)endmntent(mounts);
    if (!root)
        errx(status_if_unfinished(), "cgroup v2 is not mounted, so no device filter can be tried");
    EACH_STRING (line, lines)
        own = or_else(after_prefix(*line, "0::"), own);

    /* A container may have its own cgroup mounted as the root. */
    const char *path = pool_printf(pool, "%s%s", root, own);
    return access(path, F_OK) == 0 ? path : root;
}

const char *filter_create(struct pool *pool, const struct strv *allowed)
{
    const char *path = pool_printf(pool, "%s/gres-hardware-%d", own_cgroup(pool), getpid());
    struct code code = {.pool = pool};
    union bpf_attr load = {0}, attach = {0};

    for (int i = 0; i < 3; i++)
        emit(&code, BPF_LDX | BPF_MEM | BPF_W, TYPE + i, BPF_REG_1, 4 * i, 0);
    emit(&code, BPF_ALU | BPF_AND | BPF_K, TYPE, 0, 0, 0xffff);
    EACH_STRING (entry, *allowed)
        emit_entry(&code, *entry);
    emit_return(&code, false);

    load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    load.insns = (uintptr_t)code.at;
    load.insn_cnt = (uint32_t)code.n;
    load.license = (uintptr_t) "MIT";
    AUTO_FD int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
    if (program < 0 || mkdir(path, 0755) < 0)
        err(status_if_unfinished(), "cannot make a device filter for %s", path);

    AUTO_FD int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    attach.target_fd = directory;
    attach.attach_bpf_fd = program;
    attach.attach_type = BPF_CGROUP_DEVICE;
    attach.attach_flags = BPF_F_ALLOW_MULTI;
    if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof(attach)) < 0) {
        warn("cannot attach a device filter to %s", path);
        (void)rmdir(path);
        exit(status_if_unfinished());
    }
    return path;
}
