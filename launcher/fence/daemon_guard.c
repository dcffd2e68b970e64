#include "launcher/fence/daemon_guard.h"

#include <fcntl.h>
#include <stdio.h>

#include "launcher/fence/device_program.h"
#include "launcher/records/log.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/confine/cgroup.h"

/* The filter stays attached for as long as this file is there. */
#define PIN BPF_PINS "/pam_gres_guard"

static int load_filter(struct pool *pool, const struct node *node)
{
    struct device_program program = program_begin(pool);

    program_allow_root(&program);
    EACH (device, node->devices, node->n_devices)
        if (device->number)
            program_add_rule(&program, device->number, false);
    program_end(&program, true);
    return program_load(&program);
}

static int attach(struct view *view, const char *cgroup)
{
    const char *draft = pool_printf(view->pool, PIN "_%d", getpid());
    AUTO_FD int directory =
        open(pool_printf(view->pool, CGROUP_ROOT "%s", cgroup), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int program = directory < 0 ? -1 : load_filter(view->pool, &view->node);
    AUTO_FD int link = program < 0 ? -1 : link_create(program, directory);

    int r = link < 0 || link_pin(link, draft) < 0 || rename(draft, PIN) < 0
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
