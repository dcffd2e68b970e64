#include "launcher/cli/explanation.h"

#include <inttypes.h>

#include "launcher/broker/books.h"
#include "launcher/broker/survey.h"
#include "launcher/sched/cores.h"
#include "pam_gres/confine/limits.h"

/* A draft need not be root's, so it is not loaded as the installed policy is. */
static int try_policy(struct explanation *x, struct error *error)
{
    struct broker *broker = &x->broker;
    struct census census;
    struct file file;

    int r = file_read(x->pool, x->question.policy, &file, error);
    if (r >= 0)
        r = policy_parse(x->pool, &file, &broker->policy, error);
    if (r < 0)
        return r;
    broker->policy_problem = NULL;

    const struct settings *everyone = &broker->policy.everyone;
    struct toolbox tools = broker_source(broker, 0).tools;
    broker->node.source = source_choose(x->pool, &tools, everyone->of[SET_SCHEDULER].value);
    broker->node.audit = everyone->of[SET_MODE].value == MODE_AUDIT;
    if (broker->node.surveyed && census_load(&broker->store, &census, error) >= 0) {
        struct ledger ledger = survey_ledger(broker, &census);
        struct idset cores = cores_shared(&ledger, broker->node.source);
        broker->node.shared_cpus = topology_cpus_of(&broker->inventory.topology, &cores);
    }
    return 0;
}

/* To the policy, another time of the week is another time zone. */
static void move_clock(struct explanation *x)
{
    struct node *node = &x->broker.node;
    int now = subject_at(&x->account, time(NULL) + node->utc_offset).minute_of_week;

    if (x->question.minute_of_week >= 0)
        node->utc_offset += (x->question.minute_of_week - now) * 60;
}

static void refuse(struct explanation *x, const char *why)
{
    x->decision = (struct decision){.verdict = VERDICT_DENY, .why = pool_strdup(x->pool, why)};
}

/* In the module's order: an exempt user gets in whatever else is wrong. */
static void decide(struct explanation *x, const char *node_problem)
{
    struct broker *broker = &x->broker;
    const struct question *question = &x->question;
    struct error unreadable;

    int loaded = store_load_holdings(&broker->store, x->account.uid, &x->holdings, &unreadable);
    x->resolved =
        broker_settings(broker, &x->account, question->service, question->from, &x->settings) >= 0;
    if (!x->resolved) {
        refuse(x, broker->error.text);
        return;
    }
    decide_login(x->pool, &x->settings, &broker->node, &x->holdings, x->role, question->from,
                 &x->decision);
    if (x->decision.verdict == VERDICT_EXEMPT)
        return;
    if (node_problem)
        refuse(x, node_problem);
    else if (loaded < 0)
        refuse(x, unreadable.text);
}

/* A login asks the scheduler about a job that is not yet complete, or when it has none. */
static bool needs_scheduler(const struct explanation *x)
{
    if (x->role != ROLE_LOGIN || x->broker.node.source == SOURCE_LOCAL || !x->resolved ||
        x->decision.verdict == VERDICT_EXEMPT)
        return false;
    EACH (grant, x->holdings.grants, x->holdings.n_grants)
        if (grant->state == GRANT_REPORTED || grant->state == GRANT_BOOKED)
            return true;
    return x->decision.verdict != VERDICT_GRANT;
}

static void ask_scheduler(struct cli *cli, struct explanation *x)
{
    struct call call = {.find_jobs = true, .user = getuid() == 0 ? x->account.name : NULL};
    struct reply reply = {0};

    if (getuid() != 0 && getuid() != x->account.uid)
        x->caveat = "the scheduler was not asked, so a job may be missing; root and the user can";
    else if (cli_call(cli, "Prepare", &call, &reply, NULL) < 0)
        x->caveat = pool_strdup(x->pool, cli->error.text);
    else
        x->caveat = reply.notice;
}

static struct strv properties_of(struct pool *pool, const struct limits *limits)
{
    struct strv properties = {0};

    if (limits->devices.n)
        strv_add(pool, &properties, "DevicePolicy=strict");
    EACH_STRING (device, limits->devices)
        strv_add(pool, &properties, pool_printf(pool, "DeviceAllow=%s rwm", *device));
    if (!idset_empty(&limits->cpus))
        strv_add(pool, &properties,
                 pool_printf(pool, "AllowedCPUs=%s", idset_format(pool, &limits->cpus)));
    if (limits->memory)
        strv_add(pool, &properties, pool_printf(pool, "MemoryMax=%" PRId64, limits->memory));
    return properties;
}

/* The fence follows the user's own settings, and every login that stays without a grant. */
static bool fence_has_shared(struct explanation *x)
{
    struct scopes scopes = scopes_alive(&x->broker, x->account.uid);
    struct settings settings;
    bool shared = x->decision.scope.stays;

    EACH (scope, scopes.at, scopes.n)
        shared |= scope->stays;
    return shared || (broker_settings(&x->broker, &x->account, NULL, NULL, &settings) >= 0 &&
                      no_grant_rule(&settings, x->broker.node.source) != NO_GRANT_DENY);
}

static void work_out_limits(struct explanation *x)
{
    const struct decision *decision = &x->decision;
    const struct node *node = &x->broker.node;
    struct limits limits;
    struct fence fence;

    if (decision->verdict == VERDICT_DENY || decision->verdict == VERDICT_EXEMPT)
        return;
    limits_of_scope(x->pool, node, &decision->scope, &limits);
    x->scope = properties_of(x->pool, &limits);

    fence_compute(x->pool, node, &x->holdings, fence_has_shared(x), &fence);
    limits = (struct limits){.cpus = fence.cpus};
    limits_allow(x->pool, node, &fence.files, &limits);
    x->fence = properties_of(x->pool, &limits);

    struct strv variables = {0};
    if (decision->verdict == VERDICT_GRANT)
        grant_environment(x->pool, &decision->grant, decision->visibility, &variables);
    EACH_STRING (variable, variables)
        if (strchr(*variable, '='))
            strv_add(x->pool, &x->variables, *variable);
}

static int explain(struct cli *cli, struct explanation *x)
{
    const struct node *node = &x->broker.node;
    const char *problem = NULL;

    x->role = service_role(x->question.service);
    if (x->role == ROLE_NONE) {
        x->role = ROLE_LOGIN;
        x->caveat = "the module ignores this service, unless its services= option names it";
    }
    if (cli_load_node(cli, &x->broker) < 0)
        problem = pool_strdup(x->pool, cli->error.text);
    else if (x->role == ROLE_LOGIN)
        problem = node->problem;

    int r = x->question.policy ? try_policy(x, &cli->error) : 0;
    if (r < 0)
        return r;
    move_clock(x);
    decide(x, problem);
    if (!problem && needs_scheduler(x)) {
        ask_scheduler(cli, x);
        decide(x, NULL);
    }
    work_out_limits(x);
    return 0;
}

int explanation_build(struct cli *cli, struct question question, struct explanation *ret)
{
    *ret = (struct explanation){.pool = cli->pool, .question = question};

    int r = question.user ? account_by_name(cli->pool, question.user, &ret->account, &cli->error)
                          : account_by_uid(cli->pool, getuid(), &ret->account, &cli->error);
    return r < 0 ? r : explain(cli, ret);
}
