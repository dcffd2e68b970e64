/* Decides whether a login gets in, and with what. */
#include "pam_gres/confine/limits.h"
#include "pam_gres/module/login.h"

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

int login_ask_broker(struct login *login, const char *method, struct call call, struct reply *ret)
{
    struct error unreadable;

    call.user = login->subject.account.name;
    call.service = login->subject.service;
    call.from = login->subject.from;
    int r = broker_call(&login->pool, &login->bus, method, &call, login->options.timeout_usec, ret,
                        NULL, &login->error);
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
    return login->node.source != SOURCE_LOCAL &&
           (login->decision.verdict == VERDICT_DENY ||
            (login->decision.verdict == VERDICT_FENCE && login->session));
}

static bool records_are_complete(const struct login *login)
{
    const struct holdings *holdings = &login->holdings;
    const struct node *node = &login->node;

    if (!login->has_node || node->problem || !node->set_up ||
        node->policy_stamp != login->policy.stamp)
        return false;
    if (holdings_have(holdings, GRANT_REPORTED) || holdings_have(holdings, GRANT_BOOKED))
        return false;
    return !holdings->damaged_ids.n &&
           (login->audit || (holdings->fenced && fence_is_current(&holdings->fence, node)));
}

static int refuse_without_grant(struct login *login, const char *notice)
{
    static const char *const advice[] = {
        [SOURCE_LOCAL] = "Ask its admin for access.",
        [SOURCE_SLURM] = "Start one with salloc or sbatch, and log in while it runs.",
        [SOURCE_TORQUE] = "Start one with qsub, and log in while it runs.",
    };
    enum source source = login->node.source;

    if (login->holdings.damaged_ids.n)
        return fail(&login->error, EACCES, "%s", login->holdings.damage.text);
    return fail(&login->error, EACCES, "%s has no %s on %s%s%s. %s", login->subject.account.name,
                source == SOURCE_LOCAL ? "reservation" : "running job", login->node.name,
                notice ? "; " : "", or_else(notice, ""), advice[source]);
}

/* `asked` is the result of the call to gresd. If that failed, what is known still serves. */
static int conclude(struct login *login, int asked, const char *notice)
{
    if (!login->has_node)
        return asked < 0 ? asked : fail(&login->error, ENOENT, "gresd has not described the node");
    if (login->node.problem && (login->role == ROLE_LOGIN || !login->node.surveyed))
        return fail(&login->error, EINVAL, "%s", login->node.problem);

    int r = decide(login);
    if (r < 0)
        return r;
    if (login->decision.verdict == VERDICT_DENY)
        return asked < 0 ? asked : refuse_without_grant(login, notice);
    if (!login->audit && !login->holdings.fenced)
        return asked < 0 ? asked
                         : fail(&login->error, ENOENT, "gresd has not set the user's fence");
    return 0;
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
    if (r < 0 || login->decision.verdict == VERDICT_EXEMPT)
        return r;

    bool find_jobs = should_find_jobs(login);
    if (!loaded || find_jobs || !records_are_complete(login))
        asked = login_ask_broker(login, "Prepare", (struct call){.find_jobs = find_jobs}, &reply);
    return conclude(login, asked, reply.notice);
}
