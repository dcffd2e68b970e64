#include "launcher/holders/strays.h"
#include "launcher/holders/desktops.h"
#include "launcher/holders/screens.h"
#include "launcher/holders/spared.h"
#include "launcher/records/lock.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/limits.h"
#include "pam_gres/confine/verify.h"

#define SEARCH_TIME (5 * USEC_PER_SEC)
#define NAME_LENGTH 15 /* where the kernel cuts the name of a process */

/* These programs keep every GPU open and compute on none. */
static const char *const monitors[] = {"nvidia-persiste",
                                       "nv-hostengine",
                                       "nv-fabricmanage",
                                       "nvidia-powerd",
                                       MPS_SERVER,
                                       "nvidia-smi",
                                       "dcgm-exporter",
                                       "nvidia_gpu_expo",
                                       "nvidia-device-p",
                                       "nvtop",
                                       "rocm-smi",
                                       "amd-smi",
                                       "xpumd",
                                       "telegraf",
                                       "netdata",
                                       "Xorg",
                                       "Xwayland",
                                       "gnome-shell",
                                       "systemd",
                                       "systemd-logind",
                                       "slurmd",
                                       "slurmstepd",
                                       "pbs_mom",
                                       "gresd",
                                       "gres",
                                       NULL};

bool fence_is_clean(struct view *view, const struct holdings *holdings)
{
    struct error ignored;

    return holdings->fenced && holdings->fence.clean_stamp == node_guard_stamp(&view->node) &&
           !user_has_spared(view, holdings->uid) &&
           verify_filter_attached(view->pool, cgroup_of_user(view->pool, holdings->uid, NULL),
                                  holdings->fence.own_filter, &ignored) >= 0;
}

static struct search search_for_gres(struct view *view, const struct strv *except)
{
    struct search search = {.pool = view->pool, .deadline = monotonic_usec() + SEARCH_TIME};

    EACH (device, view->node.devices, view->node.n_devices)
        if (!strv_has(except, device->path))
            search_add_file(&search, &view->node, device->path);
    return search;
}

static int list_outside_clean_fences(struct view *view, const struct all_records *records,
                                     struct pids *pids)
{
    struct pool *pool = view->pool;
    struct pids all = {0}, fenced = {0};

    int r = pids_all(pool, &all);
    EACH (holdings, records->users, records->n_users)
        if (fence_is_clean(view, holdings))
            (void)pids_in_cgroup(pool, cgroup_of_user(pool, holdings->uid, NULL), &(struct strv){0},
                                 &fenced);
    pids_sort(&fenced);
    EACH (pid, all.at, all.n)
        if (*pid != 1 && !pids_has(&fenced, *pid)) /* systemd is a monitor, with many descriptors */
            *PUSH(pool, pids->at, pids->n) = *pid;
    return r;
}

static bool is_named_by_policy(struct view *view, const char *name)
{
    struct strv names = split(view->pool, setting_text(&view->policy.everyone, SET_MONITORS), ", ");

    EACH_STRING (word, names)
        if (strncmp(*word, name, NAME_LENGTH) == 0)
            return true;
    return false;
}

/*
 * A process that runs as root through sudo counts as the system's, though it is in a user's slice.
 */
static bool is_of_system(const struct process *process)
{
    uid_t real;
    bool only;

    return uid_is_system(process_owner(process->id.pid)) ||
           (process_uid(process->id.pid, &real, &only) && real == 0);
}

/* A user can give a process any name. */
static bool name_is_true(struct view *view, const struct process *process)
{
    return is_of_system(process) || process_program(view->pool, process);
}

static bool is_monitor(struct view *view, const struct process *process)
{
    return (word_index(monitors, process->name) >= 0 && is_of_system(process)) ||
           (is_named_by_policy(view, process->name) && name_is_true(view, process));
}

/*
 * The system's display server draws on every GPU, and the driver lists an MPS server's clients
 * separately. So neither kind of server counts as a user of the GPU.
 */
static bool context_is_use(struct view *view, const struct gpu_context *context)
{
    struct process process;

    if (!node_find_device(&view->node, context->file) || !process_read(context->pid, &process) ||
        (context->only_draws && is_of_system(&process)))
        return false;
    bool is_excused = streq(process.name, MPS_SERVER) ||
                      (context->only_draws && (word_index(monitors, process.name) >= 0 ||
                                               is_named_by_policy(view, process.name)));
    return !is_excused || !name_is_true(view, &process);
}

struct holders users_in_cgroup(struct pool *pool, struct view *view, const struct drivers *drivers,
                               const struct strv *files, const char *cgroup)
{
    struct drivers in_use = {0};

    EACH (context, drivers->contexts, drivers->n_contexts)
        if (context_is_use(view, context))
            drivers_add_context(pool, &in_use, *context);
    return holders_of_contexts(pool, &in_use, files, cgroup);
}

static struct holders find_users(struct view *view, const struct all_records *records,
                                 const struct drivers *drivers)
{
    struct desktops desktops = drivers ? desktops_load(view->pool, view) : (struct desktops){0};
    struct drivers work = drivers ? desktops_hide_drawing(&desktops, drivers) : (struct drivers){0};
    struct strv listed = drivers_known_files(view->pool, &work, &view->inventory.gres);
    struct pids pids = {0};
    size_t kept = 0;

    struct search search = search_for_gres(view, &listed);
    int r = search.n_files ? list_outside_clean_fences(view, records, &pids) : 0;
    struct holders holders = holders_among(&search, &pids);
    if (r < 0)
        holders.cut_off = pool_printf(view->pool, "cannot read /proc: %s", strerror(-r));
    EACH (holder, holders.at, holders.n)
        if (!is_monitor(view, &holder->process) && !desktop_only_draws(&desktops, holder))
            holders.at[kept++] = *holder;
    holders.n = kept;
    EACH (context, work.contexts, work.n_contexts)
        if (context_is_use(view, context))
            holders_add_context(view->pool, &holders, context);
    return holders;
}

struct holders strays_find(struct view *view, const struct all_records *records,
                           const struct drivers *drivers)
{
    struct holders holders = find_users(view, records, drivers);
    size_t kept = 0;

    EACH (holder, holders.at, holders.n) {
        struct strv granted = {0}, beyond = {0};
        EACH_GRANT (grant, records)
            if (grant->uid == holder->uid)
                grant_add_files(view->pool, grant, &granted);
        strv_add_except(view->pool, &beyond, &holder->files, &granted);
        holder->files = beyond;
        if (beyond.n)
            holders.at[kept++] = *holder;
    }
    holders.n = kept;
    return holders;
}

void ledger_close_strays(struct ledger *ledger, const struct holders *strays, uid_t own)
{
    const struct gres_list *list = &ledger->inventory->gres;

    EACH (stray, strays->at, strays->n)
        for (size_t i = 0; stray->uid != own && i < list->n; i++)
            ledger->closed[i] |= gres_is_used_through(&list->at[i], &stray->files);
}

void fence_prove_clean(struct view *view, uid_t uid)
{
    const char *slice = cgroup_of_user(view->pool, uid, NULL);
    struct holdings before, after;
    uint32_t filter, filter_after;

    if (store_load_holdings(&view->store, uid, &before, &view->error) < 0 || !before.fenced ||
        !fence_is_current(&before.fence, &view->node) || user_has_screens(view, uid) ||
        before.fence.clean_stamp == node_guard_stamp(&view->node) ||
        cgroup_filter_id(view->pool, slice, before.fence.own_filter, &filter, &view->error) < 0 ||
        !filter)
        return;
    struct search search = search_for_gres(view, &before.fence.files);
    struct holders holders = holders_in_cgroup(&search, slice, &(struct strv){0});

    /* The filter gets a new id whenever the fence changes, so the same id means no change. */
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    if (lock < 0 || !holders_none(&holders) ||
        store_load_holdings(&view->store, uid, &after, &view->error) < 0 || !after.fenced ||
        cgroup_filter_id(view->pool, slice, before.fence.own_filter, &filter_after, &view->error) <
            0 ||
        filter != filter_after)
        return;
    after.fence.clean_stamp = node_guard_stamp(&view->node);
    (void)store_save_fence(&view->store, uid, &after.fence, &view->error);
}
