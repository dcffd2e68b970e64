#include "pam_gres/policy/decision.h"

enum role service_role(const char *service)
{
    if (streq(service, "sshd") || streq(service, "login") || streq(service, "cockpit"))
        return ROLE_LOGIN;
    if (streq(service, "cron") || streq(service, "crond") || streq(service, "atd"))
        return ROLE_BATCH;
    return streq(service, "systemd-user") ? ROLE_MANAGER : ROLE_NONE;
}

enum no_grant no_grant_rule(const struct settings *settings, enum source source)
{
    enum no_grant rule = (enum no_grant)settings->of[SET_NO_GRANT].value;

    if (rule == NO_GRANT_AUTO)
        return has_leases(source) ? NO_GRANT_SHARED : NO_GRANT_DENY;
    /* A scheduler owns the devices, so nothing can be leased. */
    return rule == NO_GRANT_LEASE && !has_leases(source) ? NO_GRANT_DENY : rule;
}

static struct idset pinned_cpus(const struct grant *grant, enum pin pin)
{
    struct idset bound = {0};

    if (pin == PIN_OFF)
        return bound;
    EACH (gres, grant->gres, grant->n_gres)
        idset_merge(&bound, &gres->cpus);

    struct idset near = idset_common(&bound, &grant->cpus);
    return pin == PIN_NEAR && !idset_empty(&near) ? near : grant->cpus;
}

int decide_within_grant(struct pool *pool, const struct settings *settings,
                        struct decision *decision)
{
    const struct grant *grant = &decision->grant;
    struct scope *scope = &decision->scope;
    int64_t cap = scope->command ? 0 : settings->of[SET_LOGIN_MEMORY].value;

    decision->verdict = VERDICT_GRANT;
    decision->visibility = (struct visibility){
        .style = (enum visible_devices)settings->of[SET_VISIBLE_DEVICES].value,

        .unfiltered = settings->of[SET_MODE].value == MODE_AUDIT,
    };
    scope->cpus = pinned_cpus(grant, (enum pin)settings->of[SET_PIN].value);
    scope->memory = lower_limit(cap, grant->memory);
    if (strv_split(pool, grant->id, ",", &scope->grants) < 0)
        return -ENOMEM;
    return grant_add_files(pool, grant, &scope->files);
}

static bool is_better(const struct grant *a, const struct grant *b, enum several several)
{
    bool newer = a->start != b->start ? a->start > b->start : strverscmp(a->id, b->id) > 0;

    if (several == SEVERAL_LONGEST && a->end != b->end)
        return lower_limit(a->end, b->end) == b->end;
    return newer == (several != SEVERAL_OLDEST);
}

/* Among the grants that also run on `host`, or among all if that is NULL. */
static const struct grant *pick_by_rule(const struct holdings *holdings, enum several several,
                                        const char *host)
{
    const struct grant *best = NULL;

    EACH (grant, holdings->grants, holdings->n_grants)
        if (grant_joinable(grant) && (!host || strv_has(&grant->peers, host)) &&
            (!best || is_better(grant, best, several)))
            best = grant;
    return best;
}

static int choose_grants(struct pool *pool, enum several several, const struct holdings *holdings,
                         const char *from, struct decision *decision)
{
    static const char *const by_rule[] = {"the newest", "the oldest", "all of them together",
                                          "the one with the most time left"};
    const struct grant *chosen = holdings_find(holdings, holdings->choice);

    decision->why = "chosen with gres use";
    if (!chosen || !grant_joinable(chosen)) {
        const char *host = from ? or_else(after_prefix(from, "::ffff:"), from) : NULL;
        chosen = host ? pick_by_rule(holdings, several, host) : NULL;
        decision->origin_is_ambiguous = chosen && pick_by_rule(holdings, SEVERAL_OLDEST, host) !=
                                                      pick_by_rule(holdings, SEVERAL_NEWEST, host);
        decision->why = "it also runs on the host that the login comes from";
    }
    if (!chosen) {
        chosen = several == SEVERAL_ALL ? NULL : pick_by_rule(holdings, several, NULL);
        decision->why = by_rule[several];
    }

    EACH (grant, holdings->grants, holdings->n_grants) {
        if (grant->suspended)
            decision->suspended = grant_name(grant);
        if (!grant_joinable(grant))
            continue;
        int r = !chosen || grant == chosen ? grant_merge(pool, &decision->grant, grant)
                                           : strv_add(pool, &decision->others, grant->id);
        if (r < 0)
            return r;
    }
    decision->scope.follows &= !chosen;
    if (chosen && !decision->others.n)
        decision->why = decision->suspended ? "the user's only job that is not suspended"
                                            : "the user's only grant";
    return 0;
}

static void decide_without_grant(enum no_grant rule, struct decision *decision)
{
    if (rule == NO_GRANT_SHARED) {
        decision->verdict = VERDICT_FENCE;
        decision->why = "no grant, and NoGrant=shared";
    } else if (rule == NO_GRANT_LEASE) {
        decision->verdict = VERDICT_LEASE;
        decision->why = "no grant, and NoGrant=lease";
    } else {
        decision->verdict = VERDICT_DENY;
        decision->why = decision->suspended ? "the user's jobs are suspended, and NoGrant=deny"
                                            : "no grant, and NoGrant=deny";
    }
}

static const char *obstacle_to_job(const struct node *node, const struct grant *grant)
{
    if (!node->step_sockets || grant->source != node->source)
        return "only Slurm's jobs have a step for logins";
    if (!node->slurm_confines)
        return "Slurm does not confine its steps (ConstrainDevices=no)";
    return strchr(grant->id, ',') ? "the login has several jobs (Several=all)" : NULL;
}

int decide_login(struct pool *pool, const struct settings *settings, const struct node *node,
                 const struct holdings *holdings, enum role role, const char *from,
                 struct decision *ret)
{
    enum no_grant rule = no_grant_rule(settings, node->source);
    bool follows = has_leases(node->source);

    if (settings->of[SET_EXEMPT].value) {
        *ret = (struct decision){.verdict = VERDICT_EXEMPT, .why = "Exempt=yes"};
        return 0;
    }
    if (role != ROLE_LOGIN) {
        *ret = (struct decision){.verdict = VERDICT_FENCE,
                                 .why = "the service needs no grant",
                                 .scope.follows = follows && role == ROLE_BATCH};
        return scope_follow_files(pool, holdings, &ret->scope) < 0 ? -ENOMEM : 0;
    }

    *ret = (struct decision){.scope = {.stays = rule != NO_GRANT_DENY, .follows = follows}};
    const struct setting *several = &settings->of[SET_SEVERAL];
    int r =
        choose_grants(pool, follows && !several->line ? SEVERAL_ALL : (enum several)several->value,
                      holdings, from, ret);
    if (r < 0)
        return r;
    if (!ret->grant.id) {
        decide_without_grant(rule, ret);
        return 0;
    }
    if (settings->of[SET_SCOPE].value == SCOPE_JOB) {
        ret->beside_job = obstacle_to_job(node, &ret->grant);
        ret->in_job = !ret->beside_job;
    }
    return decide_within_grant(pool, settings, ret);
}
