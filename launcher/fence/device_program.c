#include "launcher/fence/device_program.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "pam_gres/base/quantity.h"

enum { RESULT = BPF_REG_0, TYPE = BPF_REG_6, MAJOR, MINOR };

static void emit(struct device_program *program, int code, unsigned to, unsigned from, int offset,
                 int64_t value)
{
    *PUSH(program->pool, program->at, program->n) =
        (struct bpf_insn){(uint8_t)code, to & 0xf, from & 0xf, (int16_t)offset, (int32_t)value};
}

static void emit_skip_unless(struct device_program *program, unsigned what, int64_t value,
                             int instructions)
{
    emit(program, BPF_JMP32 | BPF_JNE | BPF_K, what, 0, instructions, value);
}

/* Emits two instructions. */
void program_end(struct device_program *program, bool allowed)
{
    emit(program, BPF_ALU64 | BPF_MOV | BPF_K, RESULT, 0, 0, allowed);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

struct device_program program_begin(struct pool *pool)
{
    static const int load = BPF_LDX | BPF_MEM | BPF_W;
    struct device_program program = {.pool = pool};

    emit(&program, load, TYPE, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, access_type), 0);
    emit(&program, BPF_ALU | BPF_AND | BPF_K, TYPE, 0, 0, 0xffff);
    emit(&program, load, MAJOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, major), 0);
    emit(&program, load, MINOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, minor), 0);
    return program;
}

void program_allow_root(struct device_program *program)
{
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_current_uid_gid);
    emit_skip_unless(program, RESULT, 0, 2); /* the uid is its lower half */
    program_end(program, true);
}

void program_add_rule(struct device_program *program, const char *entry, bool allowed)
{
    const char *rest = entry + strcspn(entry, "0123456789*");
    int64_t major = -1, minor = -1;

    if (!streq(rest, "*") && (!scan_number(&rest, &major) ||
                              (*rest && !parse_number(after_prefix(rest, ":"), INT32_MAX, &minor))))
        return;
    if (minor >= 0)
        emit_skip_unless(program, MINOR, minor, 4);
    if (major >= 0)
        emit_skip_unless(program, MAJOR, major, 3);
    emit_skip_unless(program, TYPE,
                     strstr(entry, "block") ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR, 2);
    program_end(program, allowed);
}

/* The kernel refuses a call unless every byte that it does not use is zero. */
#define ATTRIBUTES(name) \
    union bpf_attr name; \
    memset(&(name), 0, sizeof(name))

static int call_bpf(int command, union bpf_attr *attributes)
{
    return (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));
}

int program_load(const struct device_program *program)
{
    struct rlimit before;
    ATTRIBUTES(attributes);

    attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    attributes.insns = (uintptr_t)program->at;
    attributes.insn_cnt = (uint32_t)program->n;
    attributes.license = (uintptr_t) "MIT";
    memcpy(attributes.prog_name, "pam_gres", sizeof("pam_gres"));

    /* Before Linux 5.11, all of root's programs together count against the caller's limit. */
    bool raised =
        prlimit(0, RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}, &before) == 0;
    int fd = call_bpf(BPF_PROG_LOAD, &attributes);
    if (raised)
        (void)setrlimit(RLIMIT_MEMLOCK, &before);
    return fd;
}

int link_create(int program, int cgroup_directory)
{
    ATTRIBUTES(attributes);

    attributes.link_create.prog_fd = (uint32_t)program;
    attributes.link_create.target_fd = (uint32_t)cgroup_directory;
    attributes.link_create.attach_type = BPF_CGROUP_DEVICE;
    return call_bpf(BPF_LINK_CREATE, &attributes);
}

int link_open(const char *pin)
{
    ATTRIBUTES(attributes);

    attributes.pathname = (uintptr_t)pin;
    return call_bpf(BPF_OBJ_GET, &attributes);
}

int link_pin(int link, const char *pin)
{
    ATTRIBUTES(attributes);

    attributes.pathname = (uintptr_t)pin;
    attributes.bpf_fd = (uint32_t)link;
    return call_bpf(BPF_OBJ_PIN, &attributes);
}

int link_update(int link, int program)
{
    ATTRIBUTES(attributes);

    attributes.link_update.link_fd = (uint32_t)link;
    attributes.link_update.new_prog_fd = (uint32_t)program;
    return call_bpf(BPF_LINK_UPDATE, &attributes);
}

int link_detach(int link)
{
    ATTRIBUTES(attributes);

    attributes.link_detach.link_fd = (uint32_t)link;
    return call_bpf(BPF_LINK_DETACH, &attributes);
}

int64_t link_program_id(int link)
{
    struct bpf_link_info info;
    ATTRIBUTES(attributes);

    memset(&info, 0, sizeof(info));
    attributes.info.bpf_fd = (uint32_t)link;
    attributes.info.info = (uintptr_t)&info;
    attributes.info.info_len = sizeof(info);
    if (link < 0 || call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attributes) < 0)
        return -1;
    return info.cgroup.cgroup_id ? info.prog_id : 0;
}
