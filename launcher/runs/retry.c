#include "launcher/runs/retry.h"

#include "launcher/runs/inherit.h"
#include "launcher/util/fatal_pool.h"

#define RECENT_SECONDS (7 * INT64_C(86400)) /* what gres history shows by default */

/* Runs that were submitted together stay together. */
struct group {
    struct run first;
    struct tasks tasks;
};

static int leave_out(struct intake *intake, struct retry *retry, const struct group *group, int r)
{
    struct view *view = intake->db.view;

    if (intake->db.result < 0)
        return intake->db.result;
    /* Its chain's head was released, or has been named as a problem already. */
    if (r == -ECANCELED && !retry->list)
        return 0;
    error_wrap(&view->error, "cannot retry %s%s", group->first.ticket.id,
               group->tasks.n > 1 ? " and the rest of its array" : "");
    if (retry->only_failed)
        strv_add(view->pool, &retry->problems, pool_strdup(view->pool, view->error.text));
    return retry->only_failed ? 0 : r;
}

/* A launch can take megabytes, so it goes into a pool that lasts for one group. */
static bool load_launch(struct db *db, struct pool *pool, const char *id, struct run *ret)
{
    struct pool *lasting = db->view->pool;

    db->view->pool = pool;
    bool is_known = run_row_get(db, id, true, ret);
    db->view->pool = lasting;
    return is_known;
}

static bool has_reservation(struct view *view, const struct ticket *ticket)
{
    struct grant found;

    return store_load_grant(&view->store, ticket->uid, ticket->within, &found, &view->error) >= 0 &&
           found.state != GRANT_ENDING;
}

static int add_group(struct intake *intake, struct retry *retry, const struct group *group)
{
    FATAL_POOL(pool);
    struct view *view = intake->db.view;
    const struct ticket *old = &group->first.ticket;
    struct run stored;

    if (!group->tasks.n)
        return 0;
    if (!group->first.is_kept || !load_launch(&intake->db, &pool, old->id, &stored))
        return leave_out(intake, retry, group,
                         intake->db.result < 0
                             ? intake->db.result
                             : fail(&view->error, ENOENT,
                                    "its environment is gone, as it is kept for only %d days; gres "
                                    "show has its command",
                                    KEPT_DAYS));

    struct run model = {.ticket = *old,
                        .log = stored.log,
                        .command = stored.command,
                        .directory = stored.directory,
                        .launch = stored.launch,
                        .notifies = stored.notifies,
                        .retry_of = old->id,
                        .batch = stored.batch,
                        .limits = inherit_again(view->pool, &stored.limits, &retry->limits)};
    if (retry->within || (old->within && !has_reservation(view, old)))
        model.ticket.within = retry->within;
    if (!model.ticket.within && old->within && !request_names_gres(&old->request))
        return leave_out(intake, retry, group,
                         fail(&view->error, ENOENT,
                              "it had all of reservation %s, which has ended; name another with -j",
                              old->within));
    if (!model.ticket.within)
        model.ticket.request.time = lower_limit(old->request.time, intake->draft.ticket.max_time);
    int r = intake_add(intake, &model, old->array ? group->tasks : (struct tasks){0});
    return r < 0 ? leave_out(intake, retry, group, r) : 0;
}

static bool is_meant(const struct retry *retry, const struct run *run)
{
    return run->end && (!retry->only_failed || (run_went_wrong(run) && !run->retried_as));
}

static int add_runs(struct intake *intake, struct retry *retry, const struct numbers *numbers)
{
    struct view *view = intake->db.view;
    struct strv words = split(view->pool, retry->only_failed ? NULL : retry->list, ",");
    struct group group = {0};
    struct run run;

    EACH (number, numbers->at, numbers->n) {
        const char *id = lease_id(view->pool, *number);
        if (!run_row_get(&intake->db, id, false, &run))
            continue;
        if (!run.end && strv_has(&words, id))
            return fail(&view->error, EBUSY, "run %s has not ended; gres release %s ends it", id,
                        id);
        if (!is_meant(retry, &run))
            continue;
        if (run.batch != group.first.batch || run.is_kept != group.first.is_kept) {
            int r = add_group(intake, retry, &group);
            if (r < 0)
                return r;
            group = (struct group){.first = run};
        }
        /* One of them may have been extended. */
        int64_t *time = &group.first.ticket.request.time;
        *time = max_of(*time, run.ticket.request.time);
        *PUSH(view->pool, group.tasks.at, group.tasks.n) =
            (struct task){run.index, run.command, *number};
    }
    return add_group(intake, retry, &group);
}

int runs_retry(struct view *view, const struct lease_request *draft, struct retry *retry)
{
    struct numbers numbers = {0};
    AUTO_INTAKE(intake);

    int r = intake_begin(view, draft, &intake, &retry->ids);
    if (r < 0 || retry->ids)
        return r;
    if (retry->list)
        r = runs_named(&intake.db, &intake.owner, retry->list, INT64_MAX, &numbers);
    else if (retry->only_failed)
        numbers = runs_not_retried(&intake.db, &intake.owner, time(NULL) - RECENT_SECONDS);
    runs_sort_by_origin(&intake.db, &numbers);
    if (r >= 0)
        r = add_runs(&intake, retry, &numbers);
    if (r < 0 || !intake.ids.n)
        return r < 0 ? r : intake.db.result;
    return intake_commit(&intake, retry->submitter, &retry->ids);
}
