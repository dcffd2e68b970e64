#include "launcher/holders/desktops.h"

#include "launcher/holders/gateways.h"
#include "launcher/holders/screens.h"
#include "pam_gres/confine/cgroup.h"

bool session_is_desktop(const struct seat_session *session)
{
    /* A PAM variable can claim a seat, but cannot hide the host that sshd names. */
    if (session->remote_host || !session->state || streq(session->state, "closing"))
        return false;
    /* greetd's sessions begin as "tty", and the compositor changes that only as it starts. */
    return streq(session->type, "x11") || streq(session->type, "wayland") ||
           streq(session->class, "greeter") || streq(session->service, "greetd");
}

struct desktops desktops_load(struct pool *pool, const struct view *view)
{
    return (struct desktops){pool, view, seats_load(pool)};
}

struct strv desktop_cgroups(const struct desktops *desktops, uid_t uid)
{
    struct pool *pool = desktops->pool;
    struct strv cgroups = {0};

    EACH (session, desktops->seats.sessions, desktops->seats.n_sessions)
        if (session->uid == uid && session_is_desktop(session))
            strv_add(pool, &cgroups,
                     cgroup_of_user(pool, uid, pool_printf(pool, "session-%s.scope", session->id)));
    if (cgroups.n)
        strv_add(pool, &cgroups,
                 cgroup_of_user(pool, uid, pool_printf(pool, "user@%u.service", uid)));
    /* A failure to read is no logout. */
    else if (desktops->seats.unreadable && user_has_screens(desktops->view, uid))
        strv_add(pool, &cgroups, cgroup_of_user(pool, uid, NULL));
    return cgroups;
}

bool desktop_has(const struct desktops *desktops, pid_t pid)
{
    if (!desktops->seats.n_sessions && !desktops->seats.unreadable)
        return false;

    struct strv cgroups = desktop_cgroups(desktops, process_owner(pid));
    const char *own = cgroup_of_process(desktops->pool, pid);
    EACH_STRING (cgroup, cgroups)
        if (cgroup_within(own, *cgroup))
            return true;
    return false;
}

static bool is_display_server(const struct desktops *desktops, pid_t pid)
{
    EACH (session, desktops->seats.sessions, desktops->seats.n_sessions)
        if (session_is_desktop(session) && session->uid == process_owner(pid) &&
            session_display_server(desktops->pool, session->id) == pid)
            return true;
    return false;
}

bool desktop_only_draws(void *data, const struct holder *holder)
{
    const struct desktops *desktops = data;
    pid_t pid = holder->process.id.pid;

    if (!desktop_has(desktops, pid))
        return false;
    EACH (gres, desktops->view->inventory.gres.at, desktops->view->inventory.gres.n)
        if (!gres_is_gpu(gres) && gres_is_used_through(gres, &holder->files))
            return false;
    return !process_has_gateway(pid) || is_display_server(desktops, pid);
}

/* NVIDIA lists a Vulkan program as computing too. AMD lists only those that do compute. */
static bool is_drawing(const struct desktops *desktops, const struct gpu_context *context)
{
    return desktop_has(desktops, context->pid) &&
           (context->only_draws ||
            (after_prefix(context->file, "/dev/nvidia") && !process_has_gateway(context->pid)) ||
            is_display_server(desktops, context->pid));
}

struct drivers desktops_hide_drawing(const struct desktops *desktops, const struct drivers *drivers)
{
    struct drivers work = *drivers;

    work.contexts = NULL;
    work.n_contexts = 0;
    EACH (context, drivers->contexts, drivers->n_contexts)
        if (!is_drawing(desktops, context))
            *PUSH(desktops->pool, work.contexts, work.n_contexts) = *context;
    return work;
}
