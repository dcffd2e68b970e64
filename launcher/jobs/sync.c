#include "launcher/jobs/sync.h"

#include "launcher/enforce/end_grant.h"
#include "launcher/enforce/ended_jobs.h"
#include "launcher/enforce/grant_records.h"
#include "launcher/enforce/lock.h"
#include "launcher/jobs/timing.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"
#include "launcher/state/tallies.h"

/* How long logins share an answer: longer where the node hears of each new job by itself. */
#define ANSWER_LIFE (60 * USEC_PER_SEC)
#define SHORT_ANSWER_LIFE (10 * USEC_PER_SEC)

struct inquiry {
    struct view *view;
    const struct scheduler *scheduler;
    struct scheduler_context context;
    struct strv local; /* ids of the jobs that run here */
    uint32_t activity;
    int64_t asked, asked_wall;
    bool silent;         /* the scheduler has failed to answer, so it is not asked again */
    const char *problem; /* the first failure */
};

/* The outcome of the last question for a user's logins. */
struct answer {
    int64_t asked;
    unsigned situation; /* see situation_stamp() */
    const char *notice, *problem;
};

static const struct field answer_fields[] = {
    FIELD("Asked", struct answer, asked),
    FIELD("Situation", struct answer, situation),
    FIELD("Notice", struct answer, notice),
    FIELD("Problem", struct answer, problem),
};

static const struct row_type answer_row = RECORD_TYPE("Answer", 1, struct answer, answer_fields);

static struct inquiry inquiry_start(struct view *view, int64_t patience_usec)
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

static int inquiry_result(const struct inquiry *inquiry)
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

/* NULL if there is no answer. */
static const struct job *ask(struct inquiry *inquiry, const char *id)
{
    struct job *job = pool_alloc(inquiry->view->pool, 1, sizeof(*job));
    struct error cause;

    if (inquiry->silent)
        return NULL;
    int r = inquiry->scheduler->ask_job(&inquiry->context, id, job, &cause);
    scheduler_contact_note(inquiry->view, r >= 0);
    if (r >= 0)
        return job;
    inquiry->silent = r == -ETIMEDOUT;
    note_unanswered(inquiry, id, &cause);
    return NULL;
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
    if (r < 0 && job)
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
        grant->activity = inquiry->activity;
    }
    if (inquiry->scheduler->complete && (grant->state == GRANT_REPORTED || (job && grant->partial)))
        r = complete(inquiry, job, grant);
    grant->failures = job_is_incomplete(grant) ? grant->failures + 1 : 0;
    return r;
}

static const char *as_record(struct pool *pool, const struct grant *grant)
{
    struct text body = {.pool = pool};

    grant_write(&body, grant);
    return text_get(&body);
}

static void review(struct inquiry *inquiry, const struct job *job, struct grant grant)
{
    struct view *view = inquiry->view;
    const char *proof =
        job ? job_proven_over(&grant, job, inquiry->asked, strv_has(&inquiry->local, grant.id))
            : NULL;
    const char *before = as_record(view->pool, &grant);
    struct grant filled = grant;

    if (proof) {
        if (grant_mark_ending(view, &grant, proof) >= 0)
            gresd_wake(view);
        return;
    }
    (void)fill_in(inquiry, job && job->state == JOB_RUNS_HERE ? job : NULL, &filled);

    AUTO_FD int lock = grant_lock(view, &grant);
    /* If another worker has changed it meanwhile, its answer is as good as ours. */
    if (lock < 0 || !streq(before, as_record(view->pool, &grant)))
        return;
    if (grant_save(view, &filled) < 0)
        note_problem(inquiry, view->error.text);
    else if (filled.end != grant.end) /* for the warning's timer */
        gresd_wake(view);
}

/* Makes a grant of a job that no prolog has reported. */
static void record_found(struct inquiry *inquiry, const struct job *job)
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
    gresd_wake(view);
}

static bool is_live_job(const struct view *view, const struct grant *grant)
{
    return grant->source == view->node.source && grant->state != GRANT_ENDING;
}

static bool is_selected(struct inquiry *inquiry, enum job_selection selection,
                        const struct grant *grant)
{
    if (selection == JOBS_UNDESCRIBED)
        return !grant->asked && job_is_incomplete(grant);
    return selection == JOBS_ALL ||
           job_needs_question(grant, (struct local_view){
                                         .now = inquiry->asked_wall,
                                         .runs_here = strv_has(&inquiry->local, grant->id),
                                         .activity = inquiry->activity,
                                         .logged_in = slice_is_active(inquiry->view, grant->uid),
                                     });
}

static bool can_ask(const struct view *view)
{
    return scheduler_of(view->node.source)->ask_job && view->node.has_inventory;
}

int jobs_sync(struct view *view, enum job_selection selection, int64_t patience_usec)
{
    struct all_records records;

    if (!can_ask(view))
        return 0;
    int r = all_records_load(&view->store, &records, &view->error);
    if (r < 0)
        return r;

    struct inquiry inquiry = inquiry_start(view, patience_usec);
    EACH_GRANT (grant, &records)
        if (is_live_job(view, grant) && is_selected(&inquiry, selection, grant))
            review(&inquiry, ask(&inquiry, grant->id), *grant);
    EACH (id, inquiry.local.at,
          selection == JOBS_ALL && inquiry.scheduler->complete ? inquiry.local.n : 0) {
        const struct job *job = all_records_find(&records, *id) ? NULL : ask(&inquiry, *id);
        if (job)
            record_found(&inquiry, job);
    }
    return inquiry_result(&inquiry);
}

int job_sync(struct view *view, const struct grant *grant, int64_t patience_usec)
{
    if (!can_ask(view) || !is_live_job(view, grant))
        return 0;

    struct inquiry inquiry = inquiry_start(view, patience_usec);
    review(&inquiry, ask(&inquiry, grant->id), *grant);
    return inquiry_result(&inquiry);
}

/* One question for all of a user's jobs. Returns a word about a pending one, or NULL. */
static const char *sync_user(struct inquiry *inquiry, const char *user,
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
            review(inquiry, job ? job : ask(inquiry, grant->id), *grant);
    }
    EACH (job, jobs.at, jobs.n) {
        if (job->state == JOB_PENDING)
            notice = pool_printf(inquiry->view->pool, "job %s is still pending",
                                 or_else(job->name, job->id));
        if (job->uid == holdings->uid && !holdings_find(holdings, job->id))
            record_found(inquiry, job);
    }
    return notice;
}

/* Changes with whatever this node can see that could change the answer for the user. */
static uint32_t situation_stamp(struct inquiry *inquiry, const struct holdings *holdings)
{
    struct view *view = inquiry->view;
    /* A restart of gresd, whose worker this is, or of slurmd, is the way to have it ask again. */
    uint32_t stamp = hash_text(0, pool_printf(view->pool, "%d %d %d", getppid(),
                                              view->slurmd.process.pid, view_misses_slurmd(view)));
    struct all_records records = {0};
    struct error ignored;

    EACH (grant, holdings->grants, holdings->n_grants)
        stamp = hash_text(stamp, grant->id);
    (void)all_records_load(&view->store, &records, &ignored);
    EACH_STRING (id, inquiry->local)
        if (!all_records_find(&records, *id))
            stamp = hash_text(stamp, *id);
    return stamp;
}

static bool is_fresh(const struct view *view, const struct answer *answer)
{
    bool lasts = !answer->problem && view->inventory.slurm_announces;
    return monotonic_usec() < answer->asked + (lasts ? ANSWER_LIFE : SHORT_ANSWER_LIFE);
}

static struct answer ask_for_login(struct inquiry *inquiry, const char *user,
                                   const struct holdings *holdings)
{
    const struct grant *reported = NULL;
    struct answer answer = {0};
    int count = 0;

    EACH (grant, holdings->grants, holdings->n_grants)
        if (grant->state == GRANT_REPORTED && ++count)
            reported = grant;
    if (count == 1)
        review(inquiry, ask(inquiry, reported->id), *reported);
    else
        answer.notice = sync_user(inquiry, user, holdings);
    answer.problem = inquiry->problem;
    /* An answer about one job is none about the user's others. */
    answer.asked = count == 1 && !answer.problem ? 0 : monotonic_usec();
    return answer;
}

int jobs_sync_for_login(struct view *view, const struct account *account, bool find_more,
                        int64_t called, const char **ret_notice)
{
    const char *path = store_user_path(&view->store, account->uid, "answer", "");
    struct holdings holdings;
    struct answer answer;
    struct error ignored;

    if (!can_ask(view) || !scheduler_of(view->node.source)->ask_user)
        return 0;
    AUTO_FD int lock = lock_take(view, LOCK_ASK, account->uid);
    int r =
        lock < 0 ? lock : store_load_holdings(&view->store, account->uid, &holdings, &view->error);
    if (r < 0 || (!find_more && !holdings_have(&holdings, GRANT_REPORTED)))
        return r;

    struct inquiry inquiry =
        inquiry_start(view, max_of(called + LOGIN_PATIENCE - monotonic_usec(), LOGIN_PATIENCE / 2));
    uint32_t situation = situation_stamp(&inquiry, &holdings);
    /* A reported job is news, unless a question has just failed to complete it. */
    if (row_load(view->pool, path, &answer_row, &answer, &ignored) < 0 ||
        answer.situation != situation || !is_fresh(view, &answer) ||
        (holdings_have(&holdings, GRANT_REPORTED) && answer.asked < called)) {
        answer = ask_for_login(&inquiry, account->name, &holdings);
        answer.situation = situation;
        (void)directory_make(store_user_path(&view->store, account->uid, "", ""), &ignored);
        (void)row_save(view->pool, path, &answer_row, &answer, &ignored);
    }
    *ret_notice = answer.notice;
    return answer.problem ? fail(&view->error, EIO, "%s", answer.problem) : 0;
}
