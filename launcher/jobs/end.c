#include "launcher/jobs/end.h"

#include <signal.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "launcher/allocate/allocate.h"
#include "launcher/ending/end_grant.h"
#include "launcher/ending/end_plan.h"
#include "launcher/fence/recover_grant.h"
#include "launcher/jobs/follow.h"
#include "launcher/jobs/inquiry.h"
#include "launcher/jobs/sync.h"
#include "launcher/records/ended_jobs.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/state/all_records.h"
#include "launcher/state/terms.h"

#define HOOK_SECONDS 100
#define RETRY_TIME (15 * USEC_PER_SEC)

void hook_limit_time(void)
{
    sigset_t none;

    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGALRM, SIG_DFL);
    alarm(HOOK_SECONDS);
}

static void fail_for_good(int signal)
{
    static char message[] =
        "MESSAGE=the hook ran out of time while a job's user may still hold its "
        "devices, so it fails",
                priority[] = "PRIORITY=3", name[] = "SYSLOG_IDENTIFIER=gresd";
    struct iovec fields[] = {
        {message, sizeof(message) - 1}, {priority, sizeof(priority) - 1}, {name, sizeof(name) - 1}};

    (void)signal;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): its manual calls it signal safe */
    (void)sd_journal_sendv(fields, ARRAY_SIZE(fields));
    _exit(EXIT_FOR_GOOD);
}

/* Where we pick the devices, a grant that has not ended keeps them from the next job. */
static bool is_at_stake(struct view *view, const struct grant *job)
{
    struct holdings holdings;

    (void)store_load_holdings(&view->store, job->uid, &holdings, &(struct error){0});
    EACH (grant, holdings.grants, holdings.n_grants)
        if (streq(grant->id, job->id))
            grant->state = GRANT_ENDING;
    return released_files(view->pool, job, &holdings).n &&
           scheduler_info(job->source)->picks_gres && view_enforces(view) &&
           !terms_load(view, job->uid).exempt && slice_is_active(view, job->uid);
}

int job_take_back(struct view *view, const struct grant *job, const char *reason)
{
    int64_t deadline = monotonic_usec() + RETRY_TIME;
    int r;

    (void)signal(SIGALRM, is_at_stake(view, job) ? fail_for_good : SIG_DFL);
    while ((r = grant_end(view, job, BECAUSE(END_JOB_OVER, reason))) < 0 && r != -EBUSY &&
           is_at_stake(view, job)) {
        if (monotonic_usec() >= deadline) {
            r = fail_within(&view->error, -EBUSY, "%s may still use %s", job->user,
                            grant_describe_gres(view->pool, job));
            break;
        }
        (void)usleep(USEC_PER_SEC / 2);
    }
    (void)signal(SIGALRM, SIG_DFL);
    return r;
}

/* By the records, as the name service may hang. */
static uid_t owner_of_job(struct view *view, const char *id)
{
    struct all_records records;

    (void)all_records_load(&view->store, &records, &view->error);
    EACH (holdings, records.users, records.n_users)
        if (holdings_find(holdings, id) || strv_has(&holdings->damaged_ids, id))
            return holdings->uid;
    return UNKNOWN_UID;
}

static int load_job(struct view *view, uid_t uid, const char *id, struct grant *ret)
{
    /* The lock waits out a login that records the job, unaware of the note of its end. */
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    struct holdings holdings;
    struct places places;

    int r = store_load_grant(&view->store, uid, id, ret, &view->error);
    if (r >= 0 || r == -ENOENT || lock < 0)
        return r;
    (void)user_load_mended(view, uid, &holdings, &places);
    return store_load_grant(&view->store, uid, id, ret, &view->error);
}

/* Slurm forgets what a job had as soon as it is over. */
static void assume_all_gpus(struct view *view, struct grant *job)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, job->uid);

    if (lock < 0 || store_reload_grant(&view->store, job, job, &view->error) < 0)
        return;
    job->gres = NULL;
    job->n_gres = 0;
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n)
        if (gres_is_whole_gpu(gres))
            grant_take(view->pool, job, gres, gres->count);
    /* So that no login gets what is only a guess. */
    job->state = GRANT_ENDING;
    (void)grant_save(view, job);
}

/*
 * For the history and the terminals. The scheduler gives nothing of the job's away until the epilog
 * is over, so a brief wait here keeps no GPU open for longer.
 */
static const char *learn_of_end(struct view *view, struct grant *job)
{
    if (!inquiry_is_possible(view) || !is_live_job(view, job) ||
        !scheduler_info(job->source)->picks_gres)
        return NULL;
    if (!job->asked)
        job_describe(view, job, BRIEF_PATIENCE);
    (void)store_reload_grant(&view->store, job, job, &view->error);
    if (job->exclusive && job->partial && job->n_gres)
        assume_all_gpus(view, job);
    if (job->reason || job->state == GRANT_ENDING || !job_has_logins(view, job, true))
        return job->reason;
    return job_ask_cause(view, job);
}

int job_ends(struct view *view, const struct job_event *event, const char *reason)
{
    uid_t uid = event->uid == UNKNOWN_UID ? owner_of_job(view, event->id) : event->uid;
    struct grant job;

    if (uid == UNKNOWN_UID)
        return 0;
    job_note_ended(view, uid, event->id);
    int r = load_job(view, uid, event->id, &job);
    if (r == -ENOENT)
        return 0;
    if (r < 0) /* what the job had is not known, so it may be anything */
        return view_enforces(view) && slice_is_active(view, uid) ? -EBUSY : r;
    r = job_take_back(view, &job, or_else(learn_of_end(view, &job), reason));
    gresd_wake(&view->store);
    return r;
}
