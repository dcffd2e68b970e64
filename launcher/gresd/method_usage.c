/* The Usage method. */
#include "launcher/gresd/methods.h"

#include "launcher/fence/caps.h"
#include "launcher/holders/share_use.h"
#include "launcher/holders/spared.h"
#include "launcher/holders/strays.h"
#include "launcher/leases/idle.h"
#include "launcher/state/usage.h"
#include "launcher/upkeep/routine_question.h"
#include "launcher/util/containers.h"
#include "pam_gres/confine/cgroup.h"

/* Keeps the reply small, whatever a user starts. */
#define PROCESSES_LIMIT 256
#define SAMPLE_MAX_AGE (5 * USEC_PER_SEC)
#define SAMPLING_TIME USEC_PER_SEC
#define SHARED_SLOT (10 * USEC_PER_SEC)
#define DOCKER_PATIENCE (4 * USEC_PER_SEC)

/* Returns NULL if the list is full, or the process gone. */
static struct gres_process *add_process(struct view *view, struct gres_processes *list, pid_t pid)
{
    struct gres_process added = {.pid = pid, .uid = process_owner(pid)};
    struct account account;
    struct process process;

    if (list->n == PROCESSES_LIMIT || !process_read(pid, &process) || process.exited)
        return NULL;
    added.command = pool_strdup(view->pool, process.name);
    EACH (known, list->at, list->n)
        added.user = known->uid == added.uid ? known->user : added.user;
    if (!added.user)
        added.user = account_by_uid(view->pool, added.uid, &account, &view->error) < 0
                         ? pool_printf(view->pool, "%u", added.uid)
                         : account.name;
    *PUSH(view->pool, list->at, list->n) = added;
    return &list->at[list->n - 1];
}

static void add_users(struct view *view, struct usage *usage)
{
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n) {
        EACH (context, view->drivers.contexts, view->drivers.n_contexts) {
            if (gres_is_shared(gres) || !strv_has(&gres->files, context->file))
                continue;
            struct gres_process *user = add_process(view, &usage->users, context->pid);
            if (user) {
                user->index = gres->index;
                user->memory = context->memory;
            }
        }
    }
}

static void add_shares(struct view *view, const struct all_records *records, struct usage *usage)
{
    struct node_accounts all = shares_measure(view, records);

    EACH (accounts, all.at, all.n)
        EACH (account, accounts->at, accounts->n)
            *PUSH(view->pool, usage->shares, usage->n_shares) = (struct share_use){
                account->lease->id, accounts->gpu->index, accounts->is_charged ? account->used : -1,
                view_keeps_shares(view) ? caps_way_of(view, account->lease->uid, accounts->gpu)
                                        : KEPT_BY_NOTHING};
}

static void add_holders(struct view *view, const struct holders *holders, const struct strv *except,
                        struct gres_processes *list)
{
    EACH (holder, holders->at, holders->n) {
        struct strv files = {0};
        strv_add_except(view->pool, &files, &holder->files, except);
        struct gres_process *added =
            files.n ? add_process(view, list, holder->process.id.pid) : NULL;
        if (added)
            added->files = files;
    }
}

static void add_spared(struct view *view, const struct holdings *holdings, struct usage *usage)
{
    struct spared spared = spared_load(view, holdings->uid);
    struct strv held = {0};

    EACH (grant, holdings->grants, holdings->n_grants)
        grant_add_files(view->pool, grant, &held);
    add_holders(view, &spared.holders, &held, &usage->spared);
}

static void add_containers(struct view *view, const struct containers *containers,
                           struct usage *usage)
{
    struct search search = {.pool = view->pool, .deadline = monotonic_usec() + SAMPLING_TIME};

    EACH (device, view->node.devices, containers->n ? view->node.n_devices : 0)
        search_add_file(&search, &view->node, device->path);
    EACH (container, containers->at, containers->n) {
        struct holders holders = holders_in_cgroup(&search, container->cgroup, &(struct strv){0});
        struct gres_process *added =
            holders.n ? add_process(view, &usage->containers, holders.at[0].process.id.pid) : NULL;
        EACH (holder, holders.at, added ? holders.n : 0)
            EACH_STRING (file, holder->files)
                strv_add_new(view->pool, &added->files, *file);
    }
}

/* Docker is asked only if one of the processes is in a container. */
static void name_containers(struct view *view, struct usage *usage)
{
    struct gres_processes *lists[] = {&usage->users, &usage->strays, &usage->spared,
                                      &usage->containers};
    struct containers containers = {0};
    struct container found;

    EACH (list, lists, ARRAY_SIZE(lists)) {
        EACH (process, (*list)->at, (*list)->n) {
            if (!container_of_cgroup(view->pool, cgroup_of_process(view->pool, process->pid),
                                     &found))
                continue;
            process->container = found.id;
            *PUSH(view->pool, containers.at, containers.n) = found;
        }
    }
    containers_name(view->pool, &containers, DOCKER_PATIENCE);

    const struct container *next = containers.at;
    EACH (list, lists, next ? ARRAY_SIZE(lists) : 0)
        EACH (process, (*list)->at, (*list)->n)
            process->container = process->container ? next++->name : NULL;
}

static void keep_own(struct usage *usage, uid_t uid)
{
    struct gres_processes *lists[] = {&usage->users, &usage->strays, &usage->spared,
                                      &usage->containers};

    EACH (list, lists, ARRAY_SIZE(lists)) {
        size_t kept = 0;
        EACH (process, (*list)->at, (*list)->n)
            if (process->uid == uid)
                (*list)->at[kept++] = *process;
        (*list)->n = kept;
    }
}

int method_usage(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct all_records records;

    /* Whoever asks first in a slot asks for all, so many open pages cost what one does. */
    if (exchange->call.is_repeating)
        drivers_ask_routinely(view, monotonic_usec() % SHARED_SLOT + 1);
    else if (exchange->call.immediate)
        drivers_ask_routinely(view, 0);
    else
        view_glance_at_drivers(view, 0);
    int r = all_records_load(&view->store, &records, &view->error);
    if (r < 0)
        return r;

    struct usage usage = {.silence = view->drivers.silence};
    struct containers containers = containers_running(view->pool);
    struct holders strays = strays_find(view, &records, &view->drivers);
    exchange->reply.notice = strays.cut_off;
    usage_add_loads(view->pool, &view->inventory.gres, &view->drivers, &usage);
    add_users(view, &usage);
    add_shares(view, &records, &usage);
    add_holders(view, &strays, &(struct strv){0}, &usage.strays);
    EACH (holdings, records.users, records.n_users)
        if (holdings->had_fence)
            add_spared(view, holdings, &usage);
    add_containers(view, &containers, &usage);
    if (view->inventory.slurm.private_jobs && exchange->caller->uid != 0) {
        keep_own(&usage, exchange->caller->uid);
        exchange->reply.notice = strays.cut_off ? "root can see why" : NULL;
    }
    name_containers(view, &usage);
    usage_write(&exchange->rows, &usage);

    /* The caller reads the grants after this answer. */
    int64_t deadline = monotonic_usec() + SAMPLING_TIME;
    int64_t max_age = exchange->call.is_repeating ? 2 * SHARED_SLOT : SAMPLE_MAX_AGE;
    EACH_GRANT (grant, &records)
        if (has_leases(grant->source) && !grant->idle_time && monotonic_usec() < deadline)
            (void)lease_sample_use(view, grant, max_age);
    return 0;
}
