#include "launcher/fence/fence_memory.h"
#include "launcher/records/systemd.h"
#include "launcher/util/cgroup_tree.h"

/* What an idle shell and its sshd take. */
#define SMALL_LEFTOVER (16 << 20)

/*
 * Records the site's own MemoryMax=, from before pam_gres set one. The record outlasts a lifted
 * fence, because the MemoryMax= setting of pam_gres does too.
 */
#define SITE_RECORD "site-memory"
static const struct field site_fields[] = {{"Bytes", FIELD_INT64, 0, NULL}};
static const struct row_type site_row = RECORD_TYPE("SiteMemory", 1, int64_t, site_fields);

int64_t fence_memory_now(struct view *view, const struct holdings *holdings,
                         const struct places *places, bool has_shared, struct memory_terms terms)
{
    int64_t old = holdings->fence.memory, leftover = 0;
    int64_t wanted = fence_memory(&view->inventory, holdings, &places->scopes, has_shared, terms);

    /* A user who is between grants is on the shared cores, but keeps the old limit. */
    if (!wanted && holdings->n_grants && !holdings_have(holdings, GRANT_ACTIVE) &&
        !holdings_have(holdings, GRANT_UNFENCED))
        return old;
    if (!wanted || lower_limit(old, wanted) == old)
        return wanted;

    EACH (scope, places->scopes.at, places->scopes.n)
        leftover += scope->outlived ? cgroup_memory_in_use(view->pool, scope->cgroup) : 0;
    return fence_memory_step(old, wanted, cgroup_memory_in_use(view->pool, places->slice),
                             leftover > SMALL_LEFTOVER ? leftover : 0);
}

bool fence_memory_was_set(struct view *view, uid_t uid)
{
    return access(store_user_path(&view->store, uid, SITE_RECORD, ""), F_OK) == 0;
}

/*
 * Whether the slice has a fence with a memory limit but no records, as after /run/gres is deleted.
 */
static bool has_lost_its_records(struct view *view, const struct holdings *holdings,
                                 const char *slice)
{
    const char *directory = pool_printf(view->pool, RUNTIME_DROP_INS "/%s.d", slice);

    return !holdings->had_fence && file_value(view->pool, "%s/50-MemoryMax.conf", directory) &&
           file_value(view->pool, "%s/50-DeviceAllow.conf", directory);
}

int fence_memory_limits(struct view *view, const struct holdings *holdings, int64_t memory,
                        struct limits *limits)
{
    const char *slice = unit_slice_name(view->pool, holdings->uid);
    int64_t site = 0;

    int r = row_load(view->pool, store_user_path(&view->store, holdings->uid, SITE_RECORD, ""),
                     &site_row, &site, &view->error);
    if (r == -ENOENT) {
        bool lost = has_lost_its_records(view, holdings, slice);
        if (!memory && !lost)
            return 0;
        r = lost ? 0 : systemd_site_memory(view, slice, &site);
        if (r < 0)
            return r;
        (void)store_save_row(&view->store, holdings->uid, SITE_RECORD, "", &site_row, &site,
                             &view->error);
    }
    limits->memory = lower_limit(memory, site);
    return LIMIT_MEMORY;
}
