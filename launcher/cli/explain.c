/* gres explain: what a login would get, from the code that enforces it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher/broker/fence.h"
#include "launcher/broker/survey.h"
#include "launcher/cli/cli.h"
#include "launcher/cli/json.h"
#include "launcher/sched/cores.h"
#include "launcher/util/memory.h"
#include "pam_gres/confine/unit.h"
#include "pam_gres/policy/decision.h"

enum { OPTION_SERVICE = OPTION_FIRST, OPTION_FROM, OPTION_POLICY, OPTION_AT };

struct question {
    const char *user, *service, *from, *policy;
    int minute_of_week; /* -1 for now */
};

struct explanation {
    struct pool *pool;
    struct broker broker;
    struct question question;
    struct account account;
    enum role role;
    bool resolved; /* the settings are this login's own */
    struct settings settings;
    struct holdings holdings;
    struct decision decision;
    const char *caveat;
    struct strv scope, fence; /* unit properties */
    struct strv variables;
};

static const char *const verdict_names[] = {[VERDICT_DENY] = "deny",
                                            [VERDICT_EXEMPT] = "exempt",
                                            [VERDICT_FENCE] = "fence",
                                            [VERDICT_LEASE] = "lease",
                                            [VERDICT_GRANT] = "grant"};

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

static const char *reason_of(const struct explanation *x)
{
    if (x->decision.verdict != VERDICT_EXEMPT || x->settings.of[SET_EXEMPT].line)
        return x->decision.why;
    return uid_is_system(x->account.uid) ? "root and system accounts always are"
                                         : "in a group of gres setup --exempt";
}

static void print_line(struct pool *pool, const char *line)
{
    char *printable = pool_strdup(pool, line);

    make_printable(printable);
    puts(printable);
}

static void print_list(struct pool *pool, const char *heading, const struct strv *lines)
{
    if (lines->n)
        printf("\n%s\n", heading);
    EACH_STRING (line, *lines)
        print_line(pool, pool_printf(pool, "  %s", *line));
}

static struct strv describe_settings(const struct explanation *x)
{
    struct strv lines = {0};

    for (int id = 0; x->resolved && id < N_SETTINGS; id++) {
        const struct setting *setting = &x->settings.of[id];
        const char *pair = pool_printf(x->pool, "%s=%s", setting_name(id), setting->text);
        const char *origin = id == SET_EXEMPT && setting->value ? reason_of(x) : "default";
        if (setting->line)
            origin = pool_printf(x->pool, "%s:%u", x->broker.policy.path, setting->line);
        strv_add(x->pool, &lines, pool_printf(x->pool, "%-28s %s", pair, origin));
    }
    return lines;
}

static void print_text(const struct explanation *x)
{
    static const char *const outcomes[] = {
        [VERDICT_DENY] = "refused",
        [VERDICT_EXEMPT] = "exempt",
        [VERDICT_FENCE] = "admitted with only the fence",
        [VERDICT_LEASE] = "admitted if its lease is free, which then adds to the limits below",
        [VERDICT_GRANT] = "admitted",
    };
    const struct decision *decision = &x->decision;
    const struct question *question = &x->question;
    struct strv settings = describe_settings(x), grant = {0};
    struct pool *pool = x->pool;

    print_line(pool, pool_printf(pool, "%s (%s%s%s): %s: %s", x->account.name, question->service,
                                 *question->from ? " from " : "", question->from,
                                 outcomes[decision->verdict], reason_of(x)));
    if (x->caveat)
        print_line(pool, pool_printf(pool, "Note: %s.", x->caveat));
    if (!x->broker.node.set_up)
        puts("Note: none of this applies until gres setup has run.");
    else if (x->broker.node.audit)
        puts("Note: with Mode=audit, this is only logged.");

    if (decision->verdict == VERDICT_GRANT)
        strv_add(pool, &grant, grant_describe(pool, &decision->grant, time(NULL)));
    if (decision->others.n)
        strv_add(pool, &grant,
                 pool_printf(pool, "not chosen: %s", strv_join(pool, &decision->others, ", ")));
    print_list(pool, "Settings", &settings);
    print_list(pool, "Grant", &grant);
    print_list(pool, "Variables", &x->variables);
    print_list(pool, "Scope", &x->scope);
    print_list(pool, pool_printf(pool, "Fence, on %s", unit_slice_name(pool, x->account.uid)),
               &x->fence);
}

static json_t *settings_as_json(const struct explanation *x)
{
    json_t *all = x->resolved ? json_object() : json_null();

    for (int id = 0; x->resolved && id < N_SETTINGS; id++) {
        json_t *setting = json_object();
        json_put(setting, "value", json_text(x->settings.of[id].text));
        json_put(setting, "line", json_amount(x->settings.of[id].line));
        json_put(all, setting_name(id), setting);
    }
    return all;
}

static void print_json(const struct explanation *x)
{
    const struct decision *decision = &x->decision;
    json_t *out = json_object();

    json_put(out, "user", json_text(x->account.name));
    json_put(out, "service", json_text(x->question.service));
    json_put(out, "from", json_text(*x->question.from ? x->question.from : NULL));
    json_put(out, "decision", json_text(verdict_names[decision->verdict]));
    json_put(out, "reason", json_text(reason_of(x)));
    json_put(out, "note", json_text(x->caveat));
    json_put(out, "enforced", json_boolean(broker_enforces(&x->broker)));
    json_put(out, "policy", json_text(x->broker.policy.path));
    json_put(out, "settings", settings_as_json(x));
    json_put(out, "grant",
             decision->verdict == VERDICT_GRANT ? json_grant(&decision->grant, time(NULL))
                                                : json_null());
    json_put(out, "others", json_texts(&decision->others));
    json_put(out, "variables", json_texts(&x->variables));
    json_put(out, "scope", json_texts(&x->scope));
    json_put(out, "fence", json_texts(&x->fence));
    json_print(out);
}

static int parse_moment(struct cli *cli, const char *text)
{
    struct tm moment = {0};
    const char *rest = strptime(text, "%a/%H:%M", &moment);

    if (!rest || *rest)
        cli_usage(cli, "'%.60s' is not a time of the week like Mon/09:30", text);
    return ((moment.tm_wday + 6) % 7 * 24 + moment.tm_hour) * 60 + moment.tm_min;
}

static struct question parse_question(struct cli *cli)
{
    struct question question = {.service = "sshd", .from = "", .minute_of_week = -1};

    for (int option; (option = cli_option(cli)) >= 0;) {
        if (option == 'u')
            question.user = optarg;
        else if (option == OPTION_SERVICE)
            question.service = optarg;
        else if (option == OPTION_FROM)
            question.from = optarg;
        else if (option == OPTION_POLICY)
            question.policy = optarg;
        else
            question.minute_of_week = parse_moment(cli, optarg);
    }
    cli_expect_arguments(cli, 0, 0);
    return question;
}

static int run(struct cli *cli)
{
    struct explanation x = {.pool = cli->pool, .question = parse_question(cli)};

    int r = x.question.user ? account_by_name(cli->pool, x.question.user, &x.account, &cli->error)
                            : account_by_uid(cli->pool, getuid(), &x.account, &cli->error);
    if (r < 0 || explain(cli, &x) < 0)
        return cli_fail(cli);
    if (cli->json)
        print_json(&x);
    else
        print_text(&x);
    return x.decision.verdict == VERDICT_DENY ? EXIT_REFUSED : 0;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "say what a login would get, and which policy lines decide it",
    .help = "Usage: gres explain [--user USER] [OPTIONS]\n\n"
            "Prints the decision for a login, the policy line behind each setting, the grant, and\n"
            "the unit properties. Exits 1 if the login would be refused.\n\n"
            "  -u, --user USER     whose login; by default yours\n"
            "      --service NAME  the PAM service; by default sshd\n"
            "      --from ADDRESS  where the login comes from\n"
            "      --at DAY/HH:MM  the time to hold Hours= against, such as Mon/09:30\n"
            "      --policy FILE   try this file in place of " POLICY_PATH "\n"
            "      --json          print JSON\n\n"
            "Example:\n  gres explain --user alice --from 192.0.2.7 --policy draft.conf\n",
    .letters = "u:",
    .options = (const struct option[]){{"user", required_argument, NULL, 'u'},
                                       {"service", required_argument, NULL, OPTION_SERVICE},
                                       {"from", required_argument, NULL, OPTION_FROM},
                                       {"policy", required_argument, NULL, OPTION_POLICY},
                                       {"at", required_argument, NULL, OPTION_AT},
                                       {0}},
    .reports = true,
    .run = run,
};
