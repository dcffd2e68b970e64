#include "launcher/cli/explanation.h"

#include <inttypes.h>

#include "launcher/allocate/memory_shares.h"
#include "launcher/allocate/pick_cores.h"
#include "launcher/check/pam_trial.h"
#include "launcher/inventory/gpu_memory.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"
#include "launcher/state/user_settings.h"
#include "pam_gres/confine/limits.h"
#include "pam_gres/confine/stepd.h"

/* A draft need not be root's, so it is not loaded as the installed policy is. */
static int try_policy(struct explanation *x, struct error *error)
{
    struct view *view = &x->view;
    struct all_records records;
    struct file file;

    int r = file_read(x->pool, x->question.policy, &file, error);
    if (r >= 0)
        r = policy_parse(x->pool, &file, &view->policy, error);
    if (r < 0)
        return r;
    view->policy_problem = NULL;

    const struct settings *everyone = &view->policy.everyone;
    struct toolbox tools = view_scheduler_context(view, 0).tools;
    view->node.source = scheduler_choose(x->pool, &tools, everyone->of[SET_SCHEDULER].value);
    view->node.audit = everyone->of[SET_MODE].value == MODE_AUDIT;
    if (view->node.has_inventory && all_records_load(&view->store, &records, error) >= 0) {
        struct ledger ledger = ledger_of_records(view, &records);
        struct idset cores = cores_shared(&ledger, view->node.source);
        view->node.shared_cpus = topology_cpus_of(&view->inventory.topology, &cores);
    }
    return 0;
}

/* To the policy, another time of the week is another time zone. */
static void move_clock(struct explanation *x)
{
    struct node *node = &x->view.node;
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
    struct view *view = &x->view;
    const struct question *question = &x->question;
    struct error unreadable;

    int loaded = store_load_holdings(&view->store, x->account.uid, &x->holdings, &unreadable);
    x->resolved =
        user_settings(view, &x->account, question->service, question->from, &x->settings) >= 0;
    if (!x->resolved) {
        refuse(x, view->error.text);
        return;
    }
    decide_login(x->pool, &x->settings, &view->node, &x->holdings, x->role, question->from,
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
    if (x->role != ROLE_LOGIN || has_leases(x->view.node.source) || !x->resolved ||
        x->decision.verdict == VERDICT_EXEMPT)
        return false;
    EACH (grant, x->holdings.grants, x->holdings.n_grants)
        if (grant->state == GRANT_REPORTED || grant->state == GRANT_UNFENCED)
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

static void try_other_rules(struct explanation *x)
{
    const struct question *question = &x->question;
    bool unknown_host = !*question->from && !streq(question->service, "login");

    if (x->decision.verdict == VERDICT_DENY)
        return;
    struct pam_refusal refusal =
        pam_try_account(x->pool, &pam_directories, question->service, x->account.name,
                        unknown_host ? NULL : question->from);
    if (!refusal.step)
        return;
    const char *rule = pool_printf(x->pool, "%s at %s:%u", refusal.step->line.module,
                                   refusal.step->place.path, refusal.step->place.line);
    if (refusal.certain)
        refuse(x, pool_printf(x->pool, "by %s, whatever pam_gres says", rule));
    else
        x->caveat = pool_printf(x->pool, "%s may refuse this login; try --from", rule);
}

static void look_for_step(struct explanation *x)
{
    struct decision *decision = &x->decision;

    if (!decision->in_job ||
        access(stepd_socket_path(x->pool, &x->view.node, decision->grant.id), F_OK) == 0 ||
        errno != ENOENT)
        return;
    decision->in_job = false;
    decision->beside_job = NO_EXTERN_STEP;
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
static struct limits limits_of_fence(struct explanation *x)
{
    struct places places;
    struct settings settings;
    bool shared = x->decision.scope.stays;
    struct fence fence;

    (void)places_load(&x->view, x->account.uid, &places);
    EACH (scope, places.scopes.at, places.scopes.n)
        shared |= scope->stays;
    shared |= user_settings(&x->view, &x->account, NULL, NULL, &settings) >= 0 &&
              no_grant_rule(&settings, x->view.node.source) != NO_GRANT_DENY;
    if (!x->decision.in_job)
        *PUSH(x->pool, places.scopes.at, places.scopes.n) = x->decision.scope;

    fence_compute(x->pool, &x->view.node, &x->holdings, shared, &fence);
    struct memory_terms terms = {
        settings.of[SET_LOGIN_MEMORY].value,
        settings_shared_memory(&settings, node_memory(&x->view.inventory))};
    struct limits limits = {.cpus = fence.cpus,
                            .memory = fence_memory(&x->view.inventory, &x->holdings, &places.scopes,
                                                   fence.has_shared, terms)};
    limits_allow(x->pool, &x->view.node, &fence.files, &limits);
    return limits;
}

static void work_out_limits(struct explanation *x)
{
    const struct decision *decision = &x->decision;
    const struct node *node = &x->view.node;
    struct limits limits;

    if (decision->verdict == VERDICT_DENY || decision->verdict == VERDICT_EXEMPT)
        return;
    limits_of_scope(x->pool, node, &decision->scope, &limits);
    if (!decision->in_job)
        x->scope = properties_of(x->pool, &limits);
    limits = limits_of_fence(x);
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
    const struct node *node = &x->view.node;
    const char *problem = NULL;

    x->role = service_role(x->question.service);
    if (x->role == ROLE_NONE) {
        x->role = ROLE_LOGIN;
        x->caveat = "the module ignores this service, unless its services= option names it";
    }
    if (cli_load_node(cli, &x->view) < 0)
        problem = pool_strdup(x->pool, cli->error.text);
    else if (x->role == ROLE_LOGIN)
        problem = node->problem;

    if (x->view.inventory.slurm.private_jobs && getuid() != 0 && getuid() != x->account.uid)
        return fail(&cli->error, EPERM,
                    "jobs are private here (PrivateData=jobs), so only root can explain the logins "
                    "of %s",
                    x->account.name);

    int r = x->question.policy ? try_policy(x, &cli->error) : 0;
    if (r < 0)
        return r;
    move_clock(x);
    decide(x, problem);
    if (!problem && needs_scheduler(x)) {
        ask_scheduler(cli, x);
        decide(x, NULL);
    }
    try_other_rules(x);
    look_for_step(x);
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
