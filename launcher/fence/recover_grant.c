#include "launcher/fence/recover_grant.h"

#include "launcher/allocate/allocate.h"
#include "launcher/holders/screens.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/state/terms.h"

static void take_leftovers(struct view *view, const struct holdings *holdings, struct grant *grant)
{
    const struct gres_list *list = &view->inventory.gres;
    struct strv explained = screens_load(view, holdings->uid).files;

    grant->cpus = idset_without(&holdings->fence.cpus, &holdings->fence.shared_cpus);
    EACH (other, holdings->grants, holdings->n_grants) {
        grant_add_files(view->pool, other, &explained);
        grant->cpus = idset_without(&grant->cpus, &other->cpus);
    }
    EACH (gres, list->at, list->n)
        if (!gres_is_shared(gres) && strv_within(&gres->files, &holdings->fence.files) &&
            !strv_within(&gres->files, &explained))
            grant_take(view->pool, grant, gres, gres->count);
}

/* The lease's own limits are lost, so it gets the policy's. It always gets an idle limit. */
static void limit_lease(struct view *view, const struct places *places, struct grant *lease)
{
    const struct setting *of = view->policy.everyone.of;

    int commands = 0, logins = 0;
    EACH (scope, places->scopes.at, places->scopes.n)
        *(scope->command ? &commands : &logins) += strv_has(&scope->grants, lease->id);
    lease->kind = commands == 1 && !logins ? GRANT_RUN : GRANT_RESERVATION;
    lease_start_clock(lease, of[SET_MAX_TIME].value);
    lease->max_time = of[SET_MAX_TIME].value;
    lease->idle_time = of[SET_IDLE_TIME].value ? of[SET_IDLE_TIME].value : UNASKED_IDLE_TIME;
}

static struct grant guess_from_fence(struct view *view, const struct holdings *holdings,
                                     const struct places *places, const char *id)
{
    enum source source = view->node.source;
    struct grant grant = {
        .id = id,
        .uid = holdings->uid,
        .user = or_else(terms_load(view, holdings->uid).user,
                        pool_printf(view->pool, "%u", holdings->uid)),
        .source = source,
        .state = scheduler_info(source)->picks_gres ? GRANT_REPORTED : GRANT_UNFENCED,
        .recorded = monotonic_usec(),
        .start = time(NULL),
        .note = "recovered from a damaged record",
    };

    if (has_leases(source))
        limit_lease(view, places, &grant);
    take_leftovers(view, holdings, &grant);
    return grant;
}

/*
 * If the record cannot be replaced, this caller still gets the grant, and the next caller retries.
 */
static void replace_record(struct view *view, struct holdings *holdings, const struct grant *grant)
{
    const struct store *store = &view->store;

    *PUSH(view->pool, holdings->grants, holdings->n_grants) = *grant;
    store_remove(store, grant->uid, "damaged.", grant->id);
    if (link(store_user_path(store, grant->uid, "grant.", grant->id),
             store_user_path(store, grant->uid, "damaged.", grant->id)) < 0)
        log_problem("cannot keep the damaged record of %s: %s", grant->id, strerror(errno));
    else if (store_save_grant(store, grant, &view->error) < 0)
        log_problem("%s", view->error.text);
}

static void recover_grants(struct view *view, struct holdings *holdings,
                           const struct places *places)
{
    struct strv uncopied = {0};
    struct grant grant;

    /* Grants with a copy go first, so that a guessed grant cannot take their files. */
    EACH_STRING (id, holdings->damaged_ids) {
        bool copied = store_load_grant_from(&view->store, holdings->uid, "copy.", *id, &grant,
                                            &(struct error){0}) >= 0;
        log_problem("recovering grant %s from %s: %s", *id, copied ? "its copy" : "the fence",
                    holdings->damage.text);
        if (!copied)
            strv_add(view->pool, &uncopied, *id);
        else
            replace_record(view, holdings, &grant);
    }
    EACH_STRING (id, uncopied) {
        grant = guess_from_fence(view, holdings, places, *id);
        replace_record(view, holdings, &grant);
    }
    holdings->damaged_ids = (struct strv){0};
}

int user_load_mended(struct view *view, uid_t uid, struct holdings *holdings, struct places *places)
{
    int r = store_load_holdings(&view->store, uid, holdings, &view->error);

    if (r >= 0)
        r = places_load(view, uid, places);
    if (r < 0)
        return r;
    /* Keep a job's scope record: its logins share it, and a new login may need it at any moment. */
    EACH_STRING (unit, places->dead)
        if (!holdings_find(holdings, after_prefix(*unit, "job-")))
            store_remove(&view->store, uid, "scope.", *unit);
    recover_grants(view, holdings, places);
    return 0;
}
