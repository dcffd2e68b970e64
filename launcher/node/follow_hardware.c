#include "launcher/node/follow_hardware.h"
#include "launcher/allocate/allocate.h"
#include "launcher/fence/fence.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/state/places.h"

/*
 * Whether the two UUIDs can be compared. Where NVML did not answer, a slice has a name with slashes
 * instead. Names of different forms may still mean the same slice.
 */
static bool uuids_compare(const struct gres *entry, const struct gres *slice)
{
    return slice->uuid &&
           (!gres_is_slice(entry) || !strchr(entry->uuid, '/') == !strchr(slice->uuid, '/'));
}

/* A job's whole GPUs are the scheduler's to follow. */
static bool follows_uuid(const struct grant *grant, const struct gres *gres)
{
    return KIND(grant)->is_lease && gres->uuid && gres->files.n &&
           is_nvidia_card(gres->files.at[0]);
}

/*
 * Files name positions. After MIG changes, or a card has gone, they may belong to another device.
 */
static bool update_withheld(const struct inventory *inventory, struct grant *grant)
{
    bool changed = false;

    EACH (gres, grant->gres, grant->n_gres) {
        bool was = gres->withheld;
        bool can_change = gres_is_slice(gres) || follows_uuid(grant, gres);
        EACH (entry, inventory->gres.at, can_change ? inventory->gres.n : 0) {
            if (gres_is_shared(entry) || !entry->uuid || !gres_overlap(entry, gres))
                continue;
            gres->withheld = !streq(entry->uuid, gres->uuid) && (was || uuids_compare(entry, gres));
        }
        changed |= was != gres->withheld;
    }
    return changed;
}

/* A driver that loads again can number its GPUs anew, and no process keeps one across that. */
static bool follow_renumbering(const struct inventory *inventory, struct grant *grant)
{
    bool changed = false;

    EACH (held, grant->gres, grant->n_gres) {
        EACH (entry, inventory->gres.at, follows_uuid(grant, held) ? inventory->gres.n : 0) {
            if (!streq(entry->uuid, held->uuid) || !streq(entry->name, held->name) ||
                (entry->files.n == held->files.n && strv_within(&entry->files, &held->files)))
                continue;
            held->files = entry->files;
            held->n_named = entry->n_named;
            held->index = entry->index;
            held->withheld = false;
            changed = true;
        }
    }
    return changed;
}

static bool has_former(const struct grant *grant, const struct device *device)
{
    EACH (former, grant->former, grant->n_former)
        if (streq(former->path, device->path) && streq(former->number, device->number))
            return true;
    return false;
}

/* A process keeps the device that it opened, even if the file is removed or renumbered. */
static bool note_former_numbers(struct view *view, const struct node *before, struct grant *grant)
{
    size_t known = grant->n_former;
    struct strv files = {0};

    grant_add_files(view->pool, grant, &files);
    EACH_STRING (file, files) {
        const struct device *was = node_find_device(before, *file),
                            *is = node_find_device(&view->node, *file);
        if (was && was->number && !(is && streq(is->number, was->number)) &&
            !has_former(grant, was))
            *PUSH(view->pool, grant->former, grant->n_former) = *was;
    }
    return grant->n_former > known;
}

static bool replace_cores(struct view *view, const struct all_records *records, struct grant *grant)
{
    struct ledger ledger = ledger_of_records(view, &(struct all_records){0});
    struct idset online = topology_online_cores(&view->inventory.topology);

    if ((size_t)idset_count(&online) == view->inventory.topology.n_cores)
        return false;
    EACH_GRANT (other, records)
        if (!streq(other->id, grant->id))
            ledger_book(&ledger, other);
    return grant->state != GRANT_ENDING && grant_replace_offline_cores(view->pool, &ledger, grant);
}

/* Call this after the fence is updated: a scope gets no CPU that its slice lacks. */
static void move_scopes(struct view *view, const struct grant *grant, const struct idset *old_cpus)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    struct places places = {0};

    if (lock >= 0 && !view->node.audit)
        (void)places_load(view, grant->uid, &places);
    EACH (scope, places.scopes.at, places.scopes.n) {
        if (!strv_has(&scope->grants, grant->id) || idset_empty(&scope->cpus) || scope->in_job)
            continue;
        scope->cpus = idset_without(&scope->cpus, old_cpus);
        idset_merge(&scope->cpus, &grant->cpus);
        (void)store_save_scope(&view->store, grant->uid, scope, &view->error);
        (void)systemd_limit(view, scope->unit, &(struct limits){.cpus = scope->cpus}, LIMIT_CPUS);
    }
}

static bool update(struct view *view, const struct node *before, const struct all_records *records,
                   struct grant *grant)
{
    bool changed = note_former_numbers(view, before, grant);

    changed |= follow_renumbering(&view->inventory, grant);
    changed |= update_withheld(&view->inventory, grant);
    changed |= replace_cores(view, records, grant);
    return changed;
}

static int update_record(struct view *view, const struct node *before,
                         const struct all_records *records, struct grant *grant)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    struct grant now;

    int r = lock < 0 ? lock : store_reload_grant(&view->store, grant, &now, &view->error);
    if (r < 0 || !update(view, before, records, &now))
        return r == -ENOENT ? 0 : r;
    *grant = now;
    return grant_save(view, grant);
}

void grants_follow_hardware(struct view *view, const struct node *before,
                            const struct all_records *records)
{
    EACH_GRANT (grant, records) {
        const char *had = grant_describe_gres(view->pool, grant);
        struct idset old_cpus = grant->cpus;
        if (!update(view, before, records, grant))
            continue;
        if (update_record(view, before, records, grant) < 0 || fence_sync(view, grant->uid, 0) < 0)
            log_problem("the fence of uid %u: %s", grant->uid, view->error.text);
        if (!streq(had, grant_describe_gres(view->pool, grant)))
            log_problem("the GPUs were changed under %s %s of %s, which now has %s",
                        grant_noun(grant), grant_name(grant), grant->user,
                        grant_describe_gres(view->pool, grant));
        if (idset_equal(&old_cpus, &grant->cpus))
            continue;
        move_scopes(view, grant, &old_cpus);
        log_problem("CPUs went offline under %s %s of %s, which now runs on %s", grant_noun(grant),
                    grant_name(grant), grant->user,
                    idset_empty(&grant->cpus) ? "the shared cores"
                                              : idset_format(view->pool, &grant->cpus));
    }
}
