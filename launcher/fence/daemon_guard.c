#include "launcher/fence/daemon_guard.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "launcher/records/log.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

/* The filter stays attached for as long as this file is there. */
#define PIN "/sys/fs/bpf/pam_gres_guard"

struct filter {
    struct pool *pool;
    struct bpf_insn *at;
    size_t n;
};

enum { RESULT = BPF_REG_0, TYPE = BPF_REG_6, MAJOR, MINOR };

static void emit(struct filter *filter, int code, unsigned to, unsigned from, int offset,
                 int64_t value)
{
    *PUSH(filter->pool, filter->at, filter->n) =
        (struct bpf_insn){(uint8_t)code, to & 0xf, from & 0xf, (int16_t)offset, (int32_t)value};
}

static void emit_skip_unless(struct filter *filter, unsigned what, int64_t value, int instructions)
{
    emit(filter, BPF_JMP32 | BPF_JNE | BPF_K, what, 0, instructions, value);
}

/* Emits two instructions. */
static void emit_verdict(struct filter *filter, bool allowed)
{
    emit(filter, BPF_ALU64 | BPF_MOV | BPF_K, RESULT, 0, 0, allowed);
    emit(filter, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* `number` is like /dev/char/195:0. */
static void emit_denial(struct filter *filter, const char *number)
{
    const char *rest = strrchr(number, '/') + 1;
    int64_t major, minor;

    if (!scan_number(&rest, &major) || !parse_number(after_prefix(rest, ":"), INT32_MAX, &minor))
        return;
    emit_skip_unless(filter, MINOR, minor, 4);
    emit_skip_unless(filter, MAJOR, major, 3);
    emit_skip_unless(filter, TYPE,
                     after_prefix(number, "/dev/block/") ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR,
                     2);
    emit_verdict(filter, false);
}

static struct filter filter_for(struct pool *pool, const struct node *node)
{
    static const int load = BPF_LDX | BPF_MEM | BPF_W;
    struct filter filter = {.pool = pool};

    emit(&filter, load, TYPE, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, access_type), 0);
    emit(&filter, BPF_ALU | BPF_AND | BPF_K, TYPE, 0, 0, 0xffff);
    emit(&filter, load, MAJOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, major), 0);
    emit(&filter, load, MINOR, BPF_REG_1, offsetof(struct bpf_cgroup_dev_ctx, minor), 0);
    emit(&filter, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_current_uid_gid);
    emit_skip_unless(&filter, RESULT, 0, 2); /* the uid is its lower half */
    emit_verdict(&filter, true);
    EACH (device, node->devices, node->n_devices)
        if (device->number)
            emit_denial(&filter, device->number);
    emit_verdict(&filter, true);
    return filter;
}

static int call_bpf(int command, union bpf_attr *attributes)
{
    int r = (int)syscall(SYS_bpf, command, attributes, sizeof(*attributes));

    memset(attributes, 0, sizeof(*attributes));
    return r;
}

static int attach(struct view *view, const char *cgroup)
{
    struct filter filter = filter_for(view->pool, &view->node);
    const char *draft = pool_printf(view->pool, PIN "_%d", getpid());
    AUTO_FD int directory =
        open(pool_printf(view->pool, CGROUP_ROOT "%s", cgroup), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    union bpf_attr attributes;

    memset(&attributes, 0, sizeof(attributes));
    attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
    attributes.insns = (uintptr_t)filter.at;
    attributes.insn_cnt = (uint32_t)filter.n;
    attributes.license = (uintptr_t) "MIT";
    AUTO_FD int program = directory < 0 ? -1 : call_bpf(BPF_PROG_LOAD, &attributes);

    attributes.link_create.prog_fd = (uint32_t)program;
    attributes.link_create.target_fd = (uint32_t)directory;
    attributes.link_create.attach_type = BPF_CGROUP_DEVICE;
    AUTO_FD int link = program < 0 ? -1 : call_bpf(BPF_LINK_CREATE, &attributes);

    attributes.pathname = (uintptr_t)draft;
    attributes.bpf_fd = (uint32_t)link;
    int r = link < 0 || call_bpf(BPF_OBJ_PIN, &attributes) < 0 || rename(draft, PIN) < 0
                ? fail_errno(&view->error, "cannot put a device filter on %s", cgroup)
                : 0;
    (void)unlink(draft);
    return r;
}

static bool has_users_processes(struct pool *pool, const char *cgroup)
{
    struct pids pids = {0};
    uid_t uid;
    bool only;

    (void)pids_in_cgroup(pool, cgroup, &(struct strv){0}, &pids);
    EACH (pid, pids.at, pids.n)
        if (process_uid(*pid, &uid, &only) && uid != 0)
            return true;
    return false;
}

static int guard(struct view *view, const char *cgroup)
{
    if (!cgroup)
        return fail(&view->error, EINVAL, "the daemon is in no service of its own");
    /* Jobs that already run in the cgroup would lose the GPUs that they are working on. */
    if (access(PIN, F_OK) < 0 && has_users_processes(view->pool, cgroup))
        return fail(&view->error, EBUSY, "jobs from before gres setup still run in %s", cgroup);
    return attach(view, cgroup);
}

static const char *daemon_to_guard(const struct view *view)
{
    return view_enforces(view) ? scheduler_of(view->node.source)->guarded_daemon : NULL;
}

void daemon_guard_renew(struct view *view)
{
    const char *name = daemon_to_guard(view);
    struct daemons daemons = name ? daemons_named(view->pool, ARGV(name)) : (struct daemons){0};
    const char *service = NULL;

    /*
     * The daemon's children share its name until they become tasks, and may already be in their
     * scopes. So pick a process that is in a service.
     */
    EACH (daemon, daemons.at, daemons.n) {
        const char *cgroup = cgroup_of_process(view->pool, daemon->process.id.pid);
        service = cgroup && ends_with(cgroup, ".service") ? cgroup : service;
    }
    if (daemons.n && guard(view, service) < 0)
        log_problem("a task whose launch hook dies would have every GPU: %s", view->error.text);
}

void daemon_guard_lift_if_unwanted(const struct view *view)
{
    if (!daemon_to_guard(view))
        (void)unlink(PIN);
}
