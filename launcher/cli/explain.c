/* gres explain */
#include <stdio.h>

#include "launcher/cli/explanation.h"
#include "launcher/show/json.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/unit.h"

enum { OPTION_SERVICE = OPTION_FIRST, OPTION_FROM, OPTION_POLICY, OPTION_AT };

static const char *const verdict_names[] = {[VERDICT_DENY] = "deny",
                                            [VERDICT_EXEMPT] = "exempt",
                                            [VERDICT_FENCE] = "fence",
                                            [VERDICT_LEASE] = "lease",
                                            [VERDICT_GRANT] = "grant"};

static const char *reason_of(const struct explanation *x)
{
    if (x->decision.verdict != VERDICT_EXEMPT || x->settings.of[SET_EXEMPT].line)
        return x->decision.why;
    return uid_is_system(x->account.uid) ? "root and system accounts always are"
                                         : "in a group of gres setup --exempt";
}

static void print_line(struct pool *pool, const char *line)
{
    puts(printable_copy(pool, line));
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
            origin = pool_printf(x->pool, "%s:%u", x->view.policy.path, setting->line);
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
    struct strv settings = describe_settings(x), grant = {0}, others = {0};
    struct pool *pool = x->pool;

    print_line(pool, pool_printf(pool, "%s (%s%s%s): %s: %s", x->account.name, question->service,
                                 *question->from ? " from " : "", question->from,
                                 outcomes[decision->verdict], reason_of(x)));
    if (x->caveat)
        print_line(pool, pool_printf(pool, "Note: %s.", x->caveat));
    if (!x->view.node.set_up)
        puts("Note: none of this applies until gres setup has run.");
    else if (x->view.node.audit)
        puts("Note: with Mode=audit, this is only logged.");

    if (decision->verdict == VERDICT_GRANT)
        strv_add(pool, &grant, grant_describe(pool, &decision->grant, time(NULL)));
    if (decision->in_job)
        strv_add(pool, &grant, "the login goes into the job's extern step, and has Slurm's limits");
    if (decision->beside_job)
        strv_add(pool, &grant,
                 pool_printf(pool, "the login gets a scope beside the job, as %s",
                             decision->beside_job));
    holdings_name(pool, &x->holdings, &decision->others, &others);
    if (others.n)
        strv_add(pool, &grant, pool_printf(pool, "not chosen: %s", strv_join(pool, &others, ", ")));
    if (decision->suspended)
        strv_add(pool, &grant,
                 pool_printf(pool, "passed over: job %s is suspended", decision->suspended));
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
    json_put(out, "enforced", json_boolean(view_enforces(&x->view)));
    json_put(out, "policy", json_text(x->view.policy.path));
    json_put(out, "settings", settings_as_json(x));
    json_put(out, "grant",
             decision->verdict == VERDICT_GRANT ? json_grant(&decision->grant, time(NULL))
                                                : json_null());
    json_put(out, "in_job", json_boolean(decision->in_job));
    json_put(out, "beside_job", json_text(decision->beside_job));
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
    struct explanation x;

    if (explanation_build(cli, parse_question(cli), &x) < 0)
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
