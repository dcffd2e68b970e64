#include "launcher/broker/salvage.h"

#include "launcher/broker/log.h"
#include "launcher/sched/allocate.h"

static bool all_within(const struct strv *files, const struct strv *outer)
{
    EACH_STRING (file, *files)
        if (!strv_has(outer, *file))
            return false;
    return true;
}

static void take_leftovers(struct broker *broker, const struct holdings *holdings,
                           struct grant *grant)
{
    const struct gres_list *list = &broker->inventory.gres;
    struct strv explained = {0};

    grant->cpus = idset_without(&holdings->fence.cpus, &holdings->fence.shared_cpus);
    EACH (other, holdings->grants, holdings->n_grants) {
        grant_add_files(broker->pool, other, &explained);
        grant->cpus = idset_without(&grant->cpus, &other->cpus);
    }
    EACH (gres, list->at, list->n)
        if (!gres_is_shared(gres) && all_within(&gres->files, &holdings->fence.files) &&
            !all_within(&gres->files, &explained))
            grant_take(broker->pool, grant, gres, gres->count);
}

static int salvage(struct broker *broker, struct holdings *holdings, const char *id)
{
    const struct store *store = &broker->store;
    enum source source = broker->node.source;
    struct account account = {.name = pool_printf(broker->pool, "%u", holdings->uid)};

    (void)account_by_uid(broker->pool, holdings->uid, &account, &broker->error);
    struct grant grant = {
        .id = id,
        .uid = holdings->uid,
        .user = account.name,
        .source = source,
        .kind = source == SOURCE_LOCAL ? GRANT_RESERVATION : GRANT_JOB,
        .state = source_ops(source)->complete ? GRANT_REPORTED : GRANT_BOOKED,
        .recorded = monotonic_usec(),
        .start = time(NULL),
        .note = "recovered from a damaged record",
    };
    take_leftovers(broker, holdings, &grant);

    store_remove(store, grant.uid, "damaged.", id);
    if (link(store_user_path(store, grant.uid, "grant.", id),
             store_user_path(store, grant.uid, "damaged.", id)) < 0)
        return fail_errno(&broker->error, "cannot keep the damaged record of %s", id);
    int r = store_save_grant(store, &grant, &broker->error);
    if (r >= 0)
        *PUSH(broker->pool, holdings->grants, holdings->n_grants) = grant;
    return r;
}

int salvage_grants(struct broker *broker, struct holdings *holdings)
{
    EACH_STRING (id, holdings->damaged_ids) {
        log_problem("recovering grant %s from the fence: %s", *id, holdings->damage.text);
        int r = salvage(broker, holdings, *id);
        if (r < 0)
            return r;
    }
    holdings->damaged_ids = (struct strv){0};
    return 0;
}
