#include "launcher/holders/holders.h"

#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

/* A process that keeps forking and exiting is caught by listing the cgroup again. */
#define MOST_LISTINGS 20
#define FEW_DESCRIPTORS 1024

static void note_cut_off(struct pool *pool, struct holders *holders, const char *subject,
                         int result)
{
    holders->cut_off = or_else(
        holders->cut_off,
        result == -ETIMEDOUT ? pool_printf(pool, "the time ran out at %s", subject)
                             : pool_printf(pool, "cannot read %s: %s", subject, strerror(-result)));
}

/* Returns false if the process has more descriptors than `depth` allows. */
static bool examine(const struct search *search, pid_t pid, struct depth depth,
                    struct holders *holders)
{
    struct holder holder = {.process = {.id.pid = pid, .name = "?"}};
    struct pool *pool = search->pool;

    /* Load the process first: if its pid is reused meanwhile, the start time will not match. */
    int r = depth.mappings_and_threads ? process_load(pid, &holder.process) : 0;
    if (r >= 0)
        r = search_process(search, pid, depth, &holder.files);
    if (r == -E2BIG || is_absent(r) || (r >= 0 && !holder.files.n))
        return r != -E2BIG;
    if (!depth.mappings_and_threads && is_absent(process_load(pid, &holder.process)))
        return true;

    holder.uid = process_owner(pid);
    if (holder.files.n && !(search->overlooks && search->overlooks(search->data, &holder)))
        *PUSH(pool, holders->at, holders->n) = holder;
    if (r < 0)
        note_cut_off(pool, holders, pool_printf(pool, "process %d (%s)", pid, holder.process.name),
                     r);
    return true;
}

/* Processes with few descriptors go first, so that a huge one cannot use up the time for them. */
static void examine_all(const struct search *search, const struct pids *pids, bool thorough,
                        struct holders *holders)
{
    struct pids large = {0};

    if (search->problem)
        note_cut_off(search->pool, holders, "a device file", search->problem);
    EACH (pid, pids->at, search->n_files ? pids->n : 0)
        if (!examine(search, *pid, (struct depth){thorough, FEW_DESCRIPTORS}, holders))
            *PUSH(search->pool, large.at, large.n) = *pid;
    EACH (pid, large.at, large.n)
        (void)examine(search, *pid, (struct depth){thorough, SIZE_MAX}, holders);
}

struct holders holders_among(const struct search *search, const struct pids *pids)
{
    struct holders holders = {0};

    examine_all(search, pids, false, &holders);
    return holders;
}

struct holders holders_in_cgroup(const struct search *search, const char *cgroup,
                                 const struct strv *except)
{
    struct holders holders = {0};
    struct pids seen = {0};

    if (!search->n_files && !search->problem)
        return holders;
    for (int listing = 0; !holders.n && !holders.cut_off; listing++) {
        struct pids pids = {0}, fresh = {0};
        int r = pids_in_cgroup(search->pool, cgroup, except, &pids);
        if (r < 0 && r != -ELOOP)
            note_cut_off(search->pool, &holders, cgroup, r);
        EACH (pid, pids.at, pids.n)
            if (!pids_has(&seen, *pid))
                *PUSH(search->pool, fresh.at, fresh.n) = *pid;
        holders.evasive |= r == -ELOOP || (fresh.n && listing == MOST_LISTINGS);
        if (!fresh.n || listing == MOST_LISTINGS)
            break;
        examine_all(search, &fresh, true, &holders);
        seen = pids;
        pids_sort(&seen);
    }
    return holders;
}

void holders_add_context(struct pool *pool, struct holders *holders,
                         const struct gpu_context *context)
{
    struct holder holder = {0};

    EACH (known, holders->at, holders->n) {
        if (known->process.id.pid != context->pid)
            continue;
        strv_add_new(pool, &known->files, context->file);
        return;
    }
    if (!process_read(context->pid, &holder.process) || holder.process.exited)
        return;
    holder.uid = process_owner(context->pid);
    strv_add(pool, &holder.files, context->file);
    *PUSH(pool, holders->at, holders->n) = holder;
}

struct holders holders_of_contexts(struct pool *pool, const struct drivers *drivers,
                                   const struct strv *files, const char *cgroup)
{
    struct holders holders = {0};

    EACH (context, drivers->contexts, drivers->n_contexts)
        if (strv_has(files, context->file) &&
            cgroup_within(cgroup_of_process(pool, context->pid), cgroup))
            holders_add_context(pool, &holders, context);
    return holders;
}

bool holders_none(const struct holders *holders)
{
    return !holders->n && !holders->evasive && !holders->cut_off;
}
