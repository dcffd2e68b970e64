#include "launcher/broker/jobs.h"

#include "launcher/broker/books.h"
#include "launcher/broker/burial.h"
#include "launcher/broker/census.h"
#include "launcher/broker/ending.h"

struct inquiry {
    struct broker *broker;
    const struct source_ops *source;
    struct source_context context;
    const uid_t *uid;
    struct census census;
    int64_t asked, asked_wall;
    struct error failure; /* why a job could not be completed */
    bool failed;
};

/* The outcome of the last question for a user, which logins that came at once share. */
struct answer {
    int64_t asked;
    const char *notice, *problem;
};

static const struct field answer_fields[] = {
    FIELD("Asked", struct answer, asked),
    FIELD("Notice", struct answer, notice),
    FIELD("Problem", struct answer, problem),
};

static const struct row_type answer_row = ROW_TYPE("Answer", struct answer, answer_fields);

static const struct job *find_job(const struct jobs *jobs, const char *id)
{
    EACH (job, jobs->at, jobs->n)
        if (!job->pending && streq(job->id, id))
            return job;
    return NULL;
}

const char *job_proven_over(const struct grant *grant, const struct jobs *answer, int64_t asked)
{
    const struct job *job = find_job(answer, grant->id);

    if (grant->recorded >= asked)
        return NULL;
    if (!job)
        return "the job is over";
    return job->run && grant->run && job->run != grant->run ? "the job was requeued" : NULL;
}

static const char *holdings_text(struct pool *pool, const struct grant *grant)
{
    return pool_printf(pool, "%s %s", grant_describe_gres(pool, grant),
                       idset_format(pool, &grant->cpus));
}

/* Asks without the lock, which a slow scheduler must not hold. */
static int fill_in(struct inquiry *inquiry, const struct job *job, struct grant *grant)
{
    const struct source_ops *source = inquiry->source;
    struct error error;

    if (job) {
        grant->run = job->run ? job->run : grant->run;
        grant->start = job->start ? job->start : grant->start;
        grant->end = job->end;
    }
    if (!source->complete || (grant->state != GRANT_REPORTED && !(job && grant->partial)))
        return 0;

    const char *held = holdings_text(inquiry->broker->pool, grant);
    int r = source->complete(&inquiry->context, job, grant, &error);
    if (r >= 0) {
        /* Logins keep getting a grant that is active, unless the fence has to move first. */
        if (grant->state != GRANT_ACTIVE ||
            !streq(held, holdings_text(inquiry->broker->pool, grant)))
            grant->state = GRANT_BOOKED;
    } else if (job) {
        inquiry->failed = true;
        error_set(&inquiry->failure, "could not ask %s about job %s: %s", source->name, grant->id,
                  error.text);
    }
    return r;
}

static const char *as_record(struct pool *pool, const struct grant *grant)
{
    struct text body = {.pool = pool};

    grant_write(&body, grant);
    return text_get(&body);
}

static void update(struct inquiry *inquiry, const struct job *job, struct grant *grant)
{
    struct broker *broker = inquiry->broker;
    const char *before = as_record(broker->pool, grant);
    struct grant filled = *grant;

    if (fill_in(inquiry, job, &filled) < 0 || streq(before, as_record(broker->pool, &filled)))
        return;

    AUTO_FD int lock = grant_lock(broker, grant);
    /* If another worker has changed it meanwhile, its answer is as good as ours. */
    if (lock < 0 || !streq(before, as_record(broker->pool, grant)))
        return;
    filled.note = NULL;
    if (store_save_grant(&broker->store, &filled, &inquiry->failure) < 0)
        inquiry->failed = true;
}

static void adopt(struct inquiry *inquiry, const struct job *job)
{
    struct broker *broker = inquiry->broker;
    struct grant grant = {.id = job->id,
                          .uid = job->uid,
                          .source = broker->node.source,
                          .recorded = monotonic_usec()};
    struct account account;

    if (!grant_id_valid(job->id) ||
        account_by_uid(broker->pool, job->uid, &account, &broker->error) < 0)
        return;
    grant.user = account.name;
    if (fill_in(inquiry, job, &grant) < 0)
        return;

    AUTO_FD int lock = broker_lock(broker, LOCK_USER, grant.uid);
    if (lock < 0 ||
        access(store_user_path(&broker->store, grant.uid, "grant.", grant.id), F_OK) == 0 ||
        job_buried_since(broker, grant.uid, grant.id, inquiry->asked_wall))
        return;
    if (grant_publish(broker, &grant) < 0) {
        inquiry->failed = true;
        inquiry->failure = broker->error;
    }
}

static int load_known(struct inquiry *inquiry, struct strv *ids)
{
    struct broker *broker = inquiry->broker;
    struct census *census = &inquiry->census;

    int r = inquiry->uid ? store_load_holdings(&broker->store, *inquiry->uid,
                                               census_user(broker->pool, census, *inquiry->uid),
                                               &broker->error)
                         : census_load(&broker->store, census, &broker->error);
    EACH_GRANT (grant, census)
        if (grant->source == broker->node.source)
            strv_add(broker->pool, ids, grant->id);
    return r;
}

/* `answer` is NULL if there is none. */
static void review_grants(struct inquiry *inquiry, const struct jobs *answer)
{
    struct broker *broker = inquiry->broker;

    EACH_GRANT (grant, &inquiry->census) {
        if (grant->source != broker->node.source || grant->state == GRANT_ENDING)
            continue;
        const char *proof = answer ? job_proven_over(grant, answer, inquiry->asked) : NULL;
        if (proof && grant_mark_ending(broker, grant, proof) >= 0)
            broker_wake(broker);
        else if (!proof)
            update(inquiry, answer ? find_job(answer, grant->id) : NULL, grant);
    }
}

int jobs_sync(struct broker *broker, const uid_t *uid, int64_t patience_usec,
              const char **ret_notice)
{
    struct inquiry inquiry = {.broker = broker,
                              .source = source_ops(broker->node.source),
                              .context = broker_source(broker, patience_usec),
                              .uid = uid};
    struct strv known = {0};
    struct jobs answer;

    *ret_notice = NULL;
    if (!inquiry.source->list || !broker->node.surveyed)
        return 0;
    int r = load_known(&inquiry, &known);
    if (r < 0)
        return r;

    inquiry.asked = monotonic_usec();
    inquiry.asked_wall = time(NULL);
    r = inquiry.source->list(&inquiry.context, uid, &known, &answer, &inquiry.failure);
    review_grants(&inquiry, r < 0 ? NULL : &answer);
    if (r < 0)
        return fail(&broker->error, -r, "could not ask %s for the jobs on %s: %s",
                    inquiry.source->name, broker->node.name, inquiry.failure.text);

    EACH (job, answer.at, answer.n) {
        if (job->pending)
            *ret_notice = pool_printf(broker->pool, "job %s is still pending", job->id);
        else if (inquiry.source->complete && !strv_has(&known, job->id))
            adopt(&inquiry, job);
    }
    return inquiry.failed ? fail(&broker->error, EIO, "%s", inquiry.failure.text) : 0;
}

int jobs_sync_for_login(struct broker *broker, uid_t uid, int64_t called, const char **ret_notice)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_ASK, uid);
    const char *path = store_user_path(&broker->store, uid, "answer", "");
    struct answer answer;
    struct error ignored;

    if (lock < 0)
        return lock;
    if (row_load(broker->pool, path, &answer_row, &answer, &ignored) < 0 || answer.asked < called) {
        int64_t patience = called + LOGIN_PATIENCE - monotonic_usec();
        answer = (struct answer){.asked = monotonic_usec()};
        if (jobs_sync(broker, &uid, max_of(patience, LOGIN_PATIENCE / 2), &answer.notice) < 0)
            answer.problem = pool_strdup(broker->pool, broker->error.text);
        (void)directory_make(store_user_path(&broker->store, uid, "", ""), &ignored);
        (void)row_save(broker->pool, path, &answer_row, &answer, &ignored);
    }
    *ret_notice = answer.notice;
    return answer.problem ? fail(&broker->error, EIO, "%s", answer.problem) : 0;
}
