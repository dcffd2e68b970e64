#include "launcher/jobs/sync.h"

#include "launcher/jobs/inquiry.h"
#include "launcher/jobs/timing.h"
#include "launcher/records/lock.h"
#include "launcher/records/renew_terms.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"

static bool is_selected(struct inquiry *inquiry, enum job_selection selection,
                        const struct grant *grant)
{
    if (!is_live_job(inquiry->view, grant))
        return false;
    if (selection == JOBS_STALE)
        return job_limit_is_stale(grant, inquiry->asked_wall) ||
               (!grant->asked && job_is_incomplete(grant));
    return selection == JOBS_ALL ||
           job_needs_question(grant, (struct local_view){
                                         .now = inquiry->asked_wall,
                                         .runs_here = selection == JOBS_DUE ||
                                                      strv_has(&inquiry->local, grant->id),
                                         .activity = inquiry->activity,
                                         .logged_in = slice_is_active(inquiry->view, grant->uid),
                                     });
}

/* Under the lock, a question that another worker has just asked is no longer due. */
static void sync_job(struct inquiry *inquiry, enum job_selection selection, struct grant grant)
{
    struct view *view = inquiry->view;
    bool shares = selection != JOBS_ALL;
    AUTO_FD int lock =
        shares ? lock_take_by(view, LOCK_ASK, grant.uid, inquiry->context.tools.deadline) : -1;

    if ((shares && lock < 0) ||
        store_reload_grant(&view->store, &grant, &grant, &view->error) < 0 ||
        !is_selected(inquiry, selection, &grant))
        return;
    inquiry_review(inquiry, &grant);
}

/* The limits of several jobs take one question, unless one of them has yet to be described. */
static void recheck_together(struct inquiry *inquiry, uid_t uid)
{
    struct view *view = inquiry->view;
    AUTO_FD int lock = lock_take_by(view, LOCK_ASK, uid, inquiry->context.tools.deadline);
    struct holdings holdings;
    int stale = 0;

    if (lock < 0 || store_load_holdings(&view->store, uid, &holdings, &view->error) < 0)
        return;
    EACH (grant, holdings.grants, holdings.n_grants) {
        if (is_live_job(view, grant) && job_is_incomplete(grant))
            return;
        stale += is_selected(inquiry, JOBS_STALE, grant);
    }
    if (stale > 1)
        (void)inquiry_review_user(inquiry, holdings.grants->user, &holdings);
}

int jobs_sync(struct view *view, enum job_selection selection, uid_t owner, int64_t patience_usec)
{
    struct all_records records;

    if (!inquiry_is_possible(view))
        return 0;
    int r = all_records_load(&view->store, &records, &view->error);
    if (r < 0)
        return r;

    struct inquiry inquiry = inquiry_start(view, patience_usec);
    EACH (user, records.users, records.n_users) {
        if (owner != EVERY_USER && user->uid != owner)
            continue;
        if (selection == JOBS_STALE && user->n_grants > 1 && inquiry.scheduler->ask_user &&
            !inquiry.silent)
            recheck_together(&inquiry, user->uid);
        /* With the terms on record, the fence is ready before the job's first login. */
        if (selection == JOBS_DUE && holdings_have(user, GRANT_REPORTED) && !user->had_fence)
            (void)terms_renew_quickly(view, user->uid);
        EACH (grant, user->grants, user->n_grants)
            if (is_selected(&inquiry, selection, grant))
                sync_job(&inquiry, selection, *grant);
    }
    EACH (id, inquiry.local.at,
          selection == JOBS_ALL && inquiry.scheduler->complete ? inquiry.local.n : 0) {
        const struct job *job = all_records_find(&records, *id) ? NULL : inquiry_ask(&inquiry, *id);
        if (job)
            inquiry_record(&inquiry, job);
    }
    return inquiry_result(&inquiry);
}

void job_describe(struct view *view, const struct grant *grant, int64_t patience_usec)
{
    struct inquiry inquiry = inquiry_start(view, patience_usec);

    inquiry.context.without_peers = true;
    sync_job(&inquiry, JOBS_DUE, *grant);
}

int job_sync(struct view *view, const struct grant *grant, int64_t patience_usec)
{
    if (!inquiry_is_possible(view) || !is_live_job(view, grant))
        return 0;

    struct inquiry inquiry = inquiry_start(view, patience_usec);
    inquiry_take(&inquiry, inquiry_ask(&inquiry, grant->id), *grant);
    return inquiry_result(&inquiry);
}
