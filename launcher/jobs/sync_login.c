/* A login's questions to the scheduler, which it shares with its user's other logins. */
#include "launcher/jobs/inquiry.h"
#include "launcher/jobs/sync.h"
#include "launcher/records/lock.h"
#include "launcher/records/privacy.h"
#include "launcher/state/all_records.h"

/* How long logins share an answer: longer where the node hears of each new job by itself. */
#define ANSWER_LIFE (60 * USEC_PER_SEC)
#define SHORT_ANSWER_LIFE (10 * USEC_PER_SEC)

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

/* The ids of the jobs that run here without a grant. */
static const char *unknown_jobs(const struct inquiry *inquiry)
{
    struct view *view = inquiry->view;
    struct all_records records = {0};
    struct strv ids = {0};

    (void)all_records_load(&view->store, &records, &(struct error){0});
    EACH_STRING (id, inquiry->local)
        if (!all_records_find(&records, *id))
            strv_add(view->pool, &ids, *id);
    return strv_join(view->pool, &ids, ",");
}

/* Changes with whatever this node can see that could change the answer for the user. */
static uint32_t situation_stamp(struct view *view, const struct holdings *holdings,
                                const char *unknown)
{
    /* A restart of gresd, whose worker this is, or of slurmd, is the way to have it ask again. */
    uint32_t stamp =
        hash_text(0, pool_printf(view->pool, "%d %d %d %s", getppid(), view->slurmd.process.pid,
                                 view_misses_slurmd(view), unknown));

    EACH (grant, holdings->grants, holdings->n_grants)
        stamp = hash_text(stamp, grant->id);
    return stamp;
}

static bool is_fresh(const struct view *view, const struct answer *answer)
{
    bool lasts = !answer->problem && view->inventory.slurm_announces;
    return monotonic_usec() < answer->asked + (lasts ? ANSWER_LIFE : SHORT_ANSWER_LIFE);
}

/* Returns whether the user still has a job that is only reported. */
static bool complete_locally(struct view *view, struct holdings *holdings)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        (void)job_complete_locally(view, holdings, grant);
    return holdings_have(holdings, GRANT_REPORTED);
}

/* A job's first answer may leave its CPUs to a cgroup that it does not have yet. */
static void complete_job(struct inquiry *inquiry, struct grant grant)
{
    struct view *view = inquiry->view;
    bool is_new = !grant.asked;

    inquiry_review(inquiry, &grant);
    if (is_new && store_reload_grant(&view->store, &grant, &grant, &view->error) >= 0 &&
        grant.state == GRANT_REPORTED && !grant.failures)
        inquiry_review(inquiry, &grant);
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
        complete_job(inquiry, *reported);
    else
        answer.notice = inquiry_review_user(inquiry, user, holdings);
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

    if (!inquiry_is_possible(view) || !scheduler_of(view->node.source)->ask_user)
        return 0;
    int r = store_load_holdings(&view->store, account->uid, &holdings, &view->error);
    if (r < 0 || (!complete_locally(view, &holdings) && !find_more))
        return r;

    AUTO_FD int lock = lock_take(view, LOCK_ASK, account->uid);
    r = lock < 0 ? lock : store_load_holdings(&view->store, account->uid, &holdings, &view->error);
    bool reported = r >= 0 && complete_locally(view, &holdings);
    if (r < 0 || (!reported && !find_more))
        return r;

    struct inquiry inquiry =
        inquiry_start(view, max_of(called + LOGIN_PATIENCE - monotonic_usec(), BRIEF_PATIENCE));
    const char *unknown = unknown_jobs(&inquiry);
    uint32_t situation = situation_stamp(view, &holdings, unknown);
    /* With no sign of a job here, the answer will only word a refusal. */
    if (!reported && !*unknown && view->inventory.slurm_announces)
        inquiry.context.tools.deadline = monotonic_usec() + BRIEF_PATIENCE;
    /* A reported job is news, unless a question has just failed to complete it. */
    if (row_load(view->pool, path, &answer_row, &answer, &ignored) < 0 ||
        answer.situation != situation || !is_fresh(view, &answer) ||
        (reported && answer.asked < called)) {
        answer = ask_for_login(&inquiry, account->name, &holdings);
        answer.situation = situation;
        (void)user_directory_make(view, account->uid);
        (void)row_save(view->pool, path, &answer_row, &answer, &ignored);
    }
    *ret_notice = answer.notice;
    return answer.problem ? fail(&view->error, EIO, "%s", answer.problem) : 0;
}
