#include "launcher/jobs/inquiry.h"

#include "launcher/ending/end_grant.h"
#include "launcher/jobs/timing.h"
#include "launcher/records/ended_jobs.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/write_tallies.h"

#define MOST_ATTEMPTS 3

bool inquiry_is_possible(const struct view *view)
{
    return scheduler_of(view->node.source)->ask_job && view->node.has_inventory;
}

bool is_live_job(const struct view *view, const struct grant *grant)
{
    return grant->source == view->node.source && grant->state != GRANT_ENDING;
}

struct inquiry inquiry_start(struct view *view, int64_t patience_usec)
{
    struct inquiry inquiry = {.view = view,
                              .scheduler = scheduler_of(view->node.source),
                              .context = view_scheduler_context(view, patience_usec),
                              .asked = monotonic_usec(),
                              .asked_wall = time(NULL)};

    if (inquiry.scheduler->local_jobs)
        inquiry.local = inquiry.scheduler->local_jobs(&inquiry.context);
    if (inquiry.scheduler->activity_stamp)
        inquiry.activity = inquiry.scheduler->activity_stamp(&inquiry.context);
    return inquiry;
}

int inquiry_result(const struct inquiry *inquiry)
{
    return inquiry->problem ? fail(&inquiry->view->error, EIO, "%s", inquiry->problem) : 0;
}

static void note_problem(struct inquiry *inquiry, const char *problem)
{
    inquiry->problem = or_else(inquiry->problem, pool_strdup(inquiry->view->pool, problem));
}

static void note_unanswered(struct inquiry *inquiry, const char *id, const struct error *cause)
{
    struct pool *pool = inquiry->view->pool;
    const char *subject = id ? pool_printf(pool, "about job %s", id)
                             : pool_printf(pool, "for the jobs on %s", inquiry->view->node.name);

    note_problem(inquiry, pool_printf(pool, "could not ask %s %s: %s",
                                      scheduler_info(inquiry->view->node.source)->title, subject,
                                      cause->text));
}

static const struct job *ask(struct inquiry *inquiry, const char *id, bool is_new)
{
    const struct scheduler *scheduler = inquiry->scheduler;
    struct job *job = pool_alloc(inquiry->view->pool, 1, sizeof(*job));
    struct error cause;

    if (inquiry->silent)
        return NULL;
    int r = (is_new && scheduler->describe_job ? scheduler->describe_job : scheduler->ask_job)(
        &inquiry->context, id, job, &cause);
    scheduler_contact_note(inquiry->view, r >= 0);
    if (r >= 0)
        return job;
    inquiry->silent = r == -ETIMEDOUT;
    note_unanswered(inquiry, id, &cause);
    return NULL;
}

const struct job *inquiry_ask(struct inquiry *inquiry, const char *id)
{
    return ask(inquiry, id, false);
}

static const char *holdings_text(struct pool *pool, const struct grant *grant)
{
    return pool_printf(pool, "%s %s", grant_describe_gres(pool, grant),
                       idset_format(pool, &grant->cpus));
}

static int complete(struct inquiry *inquiry, const struct job *job, struct grant *grant)
{
    struct pool *pool = inquiry->view->pool;
    struct grant filled = *grant;
    struct error cause;

    int r = inquiry->scheduler->complete(&inquiry->context, job, &filled, &cause);
    if (r == -EINPROGRESS)
        *grant = filled;
    else if (r < 0 && job)
        note_unanswered(inquiry, grant_name(grant), &cause);
    if (r < 0)
        return r;
    /* Logins keep getting a grant that is active, unless the fence has to move first. */
    if (grant->state != GRANT_ACTIVE ||
        !streq(holdings_text(pool, grant), holdings_text(pool, &filled)))
        filled.state = GRANT_UNFENCED;
    filled.note = NULL;
    *grant = filled;
    return 0;
}

/* `job` is NULL without an answer. No lock is held, as completing a grant may ask again. */
static int fill_in(struct inquiry *inquiry, const struct job *job, struct grant *grant)
{
    int r = 0;

    grant->asked = inquiry->asked_wall;
    if (job) {
        grant->name = job->name && grant_name_valid(job->name) ? job->name : NULL;
        grant->run = job->run ? job->run : grant->run;
        grant->start = job->start ? job->start : grant->start;
        grant->end = job->start ? job->end : grant->end; /* an end is counted from the start */
        grant->components = job->components;
        grant->preempted = job->preempted;
        grant->exclusive |= job->exclusive;
        grant->activity = inquiry->activity;
    }
    if (inquiry->scheduler->complete && (grant->state == GRANT_REPORTED || (job && grant->partial)))
        r = complete(inquiry, job, grant);
    grant->failures = job_is_incomplete(grant) && r != -EINPROGRESS ? grant->failures + 1 : 0;
    return r;
}

static const char *as_record(struct pool *pool, const struct grant *grant)
{
    struct text body = {.pool = pool};

    grant_write(&body, grant);
    return text_get(&body);
}

/* A question takes time, in which others may change the grant: they only make this start over. */
static void apply(struct inquiry *inquiry, const struct job *job, struct grant grant)
{
    struct view *view = inquiry->view;
    int64_t last_asked = grant.asked;

    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        struct grant filled;
        /* Another worker's answer is as good as ours. */
        if (store_reload_grant(&view->store, &grant, &filled, &view->error) < 0 ||
            filled.state == GRANT_ENDING || filled.asked != last_asked)
            return;
        const char *before = as_record(view->pool, &filled);
        (void)fill_in(inquiry, job, &filled);

        AUTO_FD int lock = grant_lock(view, &grant);
        if (lock >= 0 && !streq(before, as_record(view->pool, &grant)))
            continue;
        if (lock >= 0 && grant_save(view, &filled) < 0)
            note_problem(inquiry, view->error.text);
        else if (lock >= 0 && filled.end != grant.end) /* for the warning's timer */
            gresd_wake(&view->store);
        return;
    }
}

void inquiry_take(struct inquiry *inquiry, const struct job *job, struct grant grant)
{
    struct view *view = inquiry->view;
    const char *proof =
        job ? job_proven_over(&grant, job, inquiry->asked, strv_has(&inquiry->local, grant.id))
            : NULL;

    if (!proof)
        apply(inquiry, job && job->state == JOB_RUNS_HERE ? job : NULL, grant);
    else if (grant_mark_ending(view, &grant, BECAUSE(END_JOB_OVER, or_else(grant.reason, proof))) >=
             0)
        gresd_wake(&view->store);
}

void inquiry_review(struct inquiry *inquiry, const struct grant *grant)
{
    inquiry_take(inquiry, ask(inquiry, grant->id, job_is_incomplete(grant) && !grant->asked),
                 *grant);
}

void inquiry_record(struct inquiry *inquiry, const struct job *job)
{
    struct view *view = inquiry->view;
    struct grant grant = {
        .id = job->id, .uid = job->uid, .source = view->node.source, .recorded = monotonic_usec()};
    struct account account;

    if (job->state != JOB_RUNS_HERE || !grant_id_valid(job->id) ||
        account_by_uid(view->pool, job->uid, &account, &view->error) < 0)
        return;
    grant.user = account.name;
    if (fill_in(inquiry, job, &grant) < 0)
        return;

    AUTO_FD int lock = lock_take(view, LOCK_USER, grant.uid);
    if (lock < 0 ||
        access(store_user_path(&view->store, grant.uid, "grant.", grant.id), F_OK) == 0 ||
        job_ended_since(view, grant.uid, grant.id, inquiry->asked_wall))
        return;
    if (grant_publish(view, &grant) < 0)
        note_problem(inquiry, view->error.text);
    gresd_wake(&view->store);
}

const char *inquiry_review_user(struct inquiry *inquiry, const char *user,
                                const struct holdings *holdings)
{
    const char *notice = NULL;
    struct jobs jobs = {0};
    struct error cause;

    int r = inquiry->scheduler->ask_user(&inquiry->context, user, &jobs, &cause);
    scheduler_contact_note(inquiry->view, r >= 0);
    if (r < 0) {
        note_unanswered(inquiry, NULL, &cause);
        inquiry->silent = true;
        jobs.n = 0;
    }
    EACH (grant, holdings->grants, holdings->n_grants) {
        const struct job *job = jobs_find(&jobs, grant->id);
        if (is_live_job(inquiry->view, grant) && (job || grant->state == GRANT_REPORTED))
            inquiry_take(inquiry, job ? job : inquiry_ask(inquiry, grant->id), *grant);
    }
    EACH (job, jobs.at, jobs.n) {
        if (job->state == JOB_PENDING)
            notice = pool_printf(inquiry->view->pool, "job %s is still pending",
                                 or_else(job->name, job->id));
        if (job->uid == holdings->uid && !holdings_find(holdings, job->id))
            inquiry_record(inquiry, job);
    }
    return notice;
}

bool job_complete_locally(struct view *view, const struct holdings *holdings, struct grant *grant)
{
    struct inquiry inquiry = {.view = view,
                              .scheduler = scheduler_of(view->node.source),
                              .context = view_scheduler_context(view, 0)};

    /* The choice among several jobs goes by their hosts and limits, which only an answer has. */
    if (grant->state != GRANT_REPORTED || !is_live_job(view, grant) ||
        !inquiry.scheduler->complete || (!grant->run && holdings_count_live(holdings) > 1))
        return false;

    AUTO_FD int lock = grant_lock(view, grant);
    struct grant filled = *grant;
    if (lock < 0 || grant->state != GRANT_REPORTED || complete(&inquiry, NULL, &filled) < 0 ||
        !filled.confirmed || !filled.memory || grant_save(view, &filled) < 0)
        return false;
    *grant = filled;
    return true;
}
