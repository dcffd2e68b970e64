/* Decides whether a login gets in, and with what. */
#include "pam_gres/confine/limits.h"
#include "pam_gres/module/login.h"

/* A login does without a new time limit sooner than wait for it. */
#define RECHECK_TIMEOUT (5 * USEC_PER_SEC)

static int load_records(struct login *login, struct error *error)
{
    uid_t uid = login->subject.account.uid;
    uint32_t stamp = login->session ? 0 : store_stamp(&login->store, uid);
    int r = store_load_node(&login->store, &login->node, error);

    login->has_node = r >= 0;
    if (r >= 0)
        r = store_load_holdings(&login->store, uid, &login->holdings, error);
    login->records_stamp = r < 0 ? 0 : stamp;
    return r;
}

int login_ask_gresd(struct login *login, const char *method, struct call call, struct reply *ret)
{
    struct error unreadable;

    call.user = login->subject.account.name;
    int64_t timeout =
        lower_limit(login->options.timeout_usec, streq(method, "Recheck") ? RECHECK_TIMEOUT : 0);
    int r = gresd_call(&login->pool, &login->bus, method, &call, timeout, ret, NULL, &login->error);
    int loaded = load_records(login, &unreadable);

    if (loaded < 0)
        login->has_node = false;
    if (loaded < 0 && (r >= 0 || loaded != -ENOENT)) {
        login->error = unreadable;
        return loaded;
    }
    return r;
}

static int64_t local_time(const struct login *login)
{
    time_t now = time(NULL);
    struct tm local;

    if (login->has_node)
        return now + login->node.utc_offset;
    return now + (localtime_r(&now, &local) ? local.tm_gmtoff : 0);
}

static int resolve_settings(struct login *login)
{
    struct subject *subject = &login->subject;

    subject->minute_of_week = subject_at(&subject->account, local_time(login)).minute_of_week;
    int r = login_reuse_policy(login)
                ? 0
                : policy_load(&login->pool, login->options.policy, &login->policy, &login->error);
    /* A typo made during a trial run must not start refusing logins. */
    login->audit = r < 0 ? login->has_node && login->node.audit
                         : login->policy.everyone.of[SET_MODE].value == MODE_AUDIT;
    return r < 0 ? r : policy_resolve(&login->policy, subject, &login->settings, &login->error);
}

static int decide(struct login *login)
{
    int r = decide_login(&login->pool, &login->settings, &login->node, &login->holdings,
                         login->role, login->subject.from, &login->decision);
    return r < 0 ? fail_memory(&login->error) : 0;
}

/* A job that no prolog reported is found only by asking. */
static bool should_find_jobs(const struct login *login)
{
    if (login->role != ROLE_LOGIN)
        return false;
    if (!login->has_node)
        return true;
    return !has_leases(login->node.source) &&
           (login->decision.verdict == VERDICT_DENY ||
            (login->decision.verdict == VERDICT_FENCE && login->session));
}

/* A uid can be given out again, and only gresd can tell that from a second name of one account. */
static bool has_lease_under_another_name(const struct login *login)
{
    EACH (grant, login->holdings.grants, login->holdings.n_grants)
        if (KIND(grant)->is_lease && grant->state != GRANT_ENDING &&
            !streq(grant->user, login->subject.account.name))
            return true;
    return false;
}

static bool records_are_complete(const struct login *login)
{
    const struct holdings *holdings = &login->holdings;
    const struct node *node = &login->node;

    if (!login->has_node || node->problem || !node->set_up ||
        node->policy_stamp != login->policy.stamp)
        return false;
    if (holdings_have(holdings, GRANT_REPORTED) || holdings_have(holdings, GRANT_UNFENCED))
        return false;
    /* The fence may not have its CPUs back yet if the job has just been resumed. */
    return !holdings->damaged_ids.n && !has_lease_under_another_name(login) &&
           (login->audit || (holdings->fenced && fence_is_current(&holdings->fence, node) &&
                             idset_within(&login->decision.grant.cpus, &holdings->fence.cpus)));
}

static bool has_stale_limit(const struct login *login)
{
    return !login->audit && login->decision.verdict == VERDICT_GRANT &&
           job_limit_is_stale(&login->decision.grant, time(NULL));
}

static int refuse_without_grant(struct login *login, const char *notice)
{
    const struct scheduler_info *scheduler = scheduler_info(login->node.source);
    const char *user = login->subject.account.name;

    if (login->holdings.damaged_ids.n)
        return refuse_for(login, "gresd", EACCES, "%s", login->holdings.damage.text);
    if (login->decision.suspended)
        return refuse_for(login, "suspended", EAGAIN,
                          "job %s is suspended; log in when it runs again",
                          login->decision.suspended);
    login->cause = "no_grant";
    if (scheduler->has_leases)
        return fail(&login->error, EACCES, "%s has no reservation on %s. Ask its admin for access.",
                    user, login->node.name);
    return fail(&login->error, EACCES,
                "%s has no running job on %s%s%s. Start one with %s, and log in while it runs.",
                user, login->node.name, notice ? "; " : "", or_else(notice, ""),
                scheduler->to_reserve);
}

/* `asked` is the result of the call to gresd. If that failed, what is known still serves. */
static int conclude(struct login *login, int asked, const char *notice)
{
    login->cause = asked == -EREMOTEIO && login->has_node && !has_leases(login->node.source)
                       ? "scheduler"
                       : "gresd";
    if (!login->has_node)
        return asked < 0 ? asked : fail(&login->error, ENOENT, "gresd has not described the node");
    if (login->node.problem && (login->role == ROLE_LOGIN || !login->node.has_inventory))
        return refuse_for(login, "configuration", EINVAL, "%s", login->node.problem);
    if (asked < 0 && has_lease_under_another_name(login))
        return asked;

    int r = decide(login);
    if (r < 0)
        return r;
    /* gresd's silence is most often the scheduler's, and the user should hear of both. */
    if (login->decision.verdict == VERDICT_DENY && asked < 0 && asked != -EREMOTEIO &&
        !has_leases(login->node.source))
        return fail_within(&login->error, asked, "%s admits only users who have a %s job on it",
                           login->node.name, scheduler_info(login->node.source)->title);
    if (login->decision.verdict == VERDICT_DENY)
        return asked < 0 ? asked : refuse_without_grant(login, notice);
    if (!login->audit && !login->holdings.fenced)
        return asked < 0 ? asked
                         : fail(&login->error, ENOENT, "gresd has not set the user's fence");
    login->cause = NULL;
    return 0;
}

/* The connection only picks among the user's own jobs, so a forged one gains nothing. */
static int trace_origin(struct login *login)
{
    struct call call = {.connection = pam_getenv(login->pam, "SSH_CONNECTION"),
                        .user = login->subject.account.name};
    struct reply reply;

    if (!call.connection ||
        gresd_call(&login->pool, &login->bus, "Trace", &call, login->options.timeout_usec, &reply,
                   NULL, &login->error) < 0)
        return 0;
    const struct grant *job = holdings_find(&login->holdings, reply.id);
    if (!job || !grant_joinable(job))
        return 0;
    login->holdings.choice = job->id;
    int r = decide(login);
    login->decision.why = "the login comes from it";
    return r;
}

int login_assess(struct login *login)
{
    struct reply reply = {0};
    struct error ignored;
    int asked = 0;

    login->store = (struct store){&login->pool, login->options.state};
    bool loaded = login_reuse_records(login) || load_records(login, &ignored) >= 0;
    int r = resolve_settings(login);
    if (r >= 0)
        r = decide(login);
    login->cause = r < 0 ? "configuration" : NULL;
    if (r < 0 || login->decision.verdict == VERDICT_EXEMPT)
        return r;

    bool find_jobs = should_find_jobs(login);
    if (!loaded || find_jobs || !records_are_complete(login))
        asked = login_ask_gresd(login, "Prepare", (struct call){.find_jobs = find_jobs}, &reply);
    else if (login->session && has_stale_limit(login))
        (void)login_ask_gresd(login, "Recheck", (struct call){0}, &(struct reply){0});
    r = conclude(login, asked, reply.notice);
    return r >= 0 && login->session && login->decision.origin_is_ambiguous ? trace_origin(login)
                                                                           : r;
}

/*
 * gresd marks a grant as ending before it lists the scopes, and we record the scope before we
 * read the grant again. So either it sees this scope or we see the mark, without a lock.
 */
int login_check_grants_live(struct login *login)
{
    EACH_STRING (id, login->decision.scope.grants) {
        const struct grant *decided = holdings_find(&login->holdings, *id);
        struct grant now;
        if (!decided || store_reload_grant(&login->store, decided, &now, &login->error) < 0 ||
            now.state != GRANT_ACTIVE)
            return refuse_for(login, "no_grant", ESTALE, "%s %s has just ended",
                              grant_noun(&login->decision.grant),
                              decided ? grant_name(decided) : *id);
        if (now.suspended)
            return refuse_for(login, "suspended", EAGAIN, "job %s has just been suspended",
                              grant_name(&now));
        if (!KIND(&now)->is_lease && !now.followed && scheduler_info(now.source)->picks_gres)
            gresd_wake(&login->store);
    }
    return 0;
}
