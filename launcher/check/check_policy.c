/* Lines of the policy that parse, but do not do what they seem to. */
#include "launcher/allocate/allocate.h"
#include "launcher/check/checks.h"

static void check_repeated(struct findings *findings, const struct policy *policy,
                           const struct line *line)
{
    EACH (pair, line->pairs, line->n_pairs) {
        enum setting_id id = (enum setting_id)setting_find(pair->key);
        const struct setting *first = &policy->everyone.of[id];
        if (streq(first->text, pair->value))
            continue;
        finding_add(findings, SEVERITY_WARNING, "setting-repeated", line->place,
                    "%s=%s is ignored, as line %u has %s=%s and the first value wins",
                    setting_name(id), pair->value, first->line, setting_name(id), first->text);
        finding_fix(findings, "keep one of the two");
    }
}

static void report_indented(struct findings *findings, const struct line *line,
                            const struct line *match)
{
    finding_add(findings, SEVERITY_WARNING, "match-block", line->place,
                "this line applies to everyone, as the Match on line %u opens no block",
                match->place.line);
    finding_fix(findings, "end the line before it with a backslash, or take out the indent");
}

/* The policy keeps neither the layout of its lines nor the values that lost. */
static void check_lines(struct findings *findings, const struct policy *policy)
{
    struct line line, match = {0};
    struct error ignored;
    struct lexer lexer;

    if (!policy->file.data || lexer_start(findings->pool, &policy->file, &lexer, &ignored) < 0)
        return;
    while (lexer_next(&lexer, &line, &ignored) > 0 &&
           line_split(findings->pool, &line, &ignored) >= 0) {
        if (line.word) {
            match = line;
            continue;
        }
        if (match.word && line.indent > match.indent)
            report_indented(findings, &line, &match);
        else
            match.word = NULL;
        check_repeated(findings, policy, &line);
    }
}

/* What to write instead of an item in another file's syntax, or NULL. */
static const char *mend_item(enum condition_kind kind, const char *item)
{
    item += *item == '!';
    if (*item == '\'' || ends_with(item, "'"))
        return "use double quotes, or none";
    if ((kind == IF_USER || kind == IF_GROUP) && (*item == '@' || *item == '%'))
        return "name a group with Group=, and no sign before it";
    if (kind == IF_FROM && strchr(item, '-') && !item[strspn(item, "0123456789.-")])
        return "write a network such as 192.0.2.0/28, or list the addresses";
    return NULL;
}

static void check_items(struct findings *findings, struct place place, enum condition_kind kind,
                        const struct strv *items)
{
    EACH_STRING (item, *items) {
        const char *fix = mend_item(kind, *item);
        if (!fix)
            continue;
        finding_add(findings, SEVERITY_WARNING, "condition-literal", place,
                    "%s=%s is taken as a name, letter for letter", condition_names[kind], *item);
        finding_fix(findings, "%s", fix);
    }
}

static void check_hours(struct findings *findings, struct place place, const struct strv *items)
{
    for (size_t i = 1; i < items->n; i++) {
        const char *days = items->at[i - 1], *clock = items->at[i];
        if (*days == '!' || strchr(days, ':') || *clock < '0' || *clock > '9')
            continue;
        finding_add(findings, SEVERITY_WARNING, "hours-comma", place,
                    "Hours=%s,%s holds all day on %s, and at %s on every day", days, clock, days,
                    clock);
        finding_fix(findings, "for those hours of those days, write %s/%s", days, clock);
    }
}

static bool has_any(const struct gres_list *list, const struct want *want)
{
    EACH (gres, list->at, list->n)
        if (want_matches(list, want, gres))
            return true;
    return false;
}

static void check_quota(struct findings *findings, struct place place, const char *text,
                        const struct inventory *inventory)
{
    struct pool *pool = findings->pool;
    struct wants quota = {0};

    (void)wants_parse(pool, text, &quota, &(struct error){0});
    EACH (limit, quota.at, quota.n) {
        if (has_any(&inventory->gres, limit))
            continue;
        finding_add(findings, SEVERITY_WARNING, "quota-unknown", place,
                    "MaxGRES= limits nothing with '%s%s%s', as %s has %s", limit->name,
                    limit->type ? ":" : "", or_else(limit->type, ""), inventory->node,
                    inventory_summary(pool, inventory, false));
        finding_fix(findings, "write NAME:COUNT or NAME:TYPE:COUNT, as in gpu:2");
    }
}

static void check_login_lease(struct findings *findings, struct place place, const char *gres,
                              const struct inventory *inventory)
{
    struct request request = {.gres = gres};
    struct ledger ledger = ledger_new(findings->pool, inventory);
    struct demand demand;
    struct error never;

    if (demand_of_request(findings->pool, &request, &demand, &never) >= 0 &&
        demand_check(findings->pool, &ledger, &demand, &never) >= 0)
        return;
    finding_add(findings, SEVERITY_WARNING, "lease-impossible", place,
                "NoGrant= refuses these logins, as %s", never.text);
    finding_fix(findings, "lease what the node has");
}

static void check_lease_settings(struct findings *findings, const char *path,
                                 const struct settings *settings, const struct inventory *inventory)
{
    const struct setting *quota = &settings->of[SET_MAX_GRES], *rule = &settings->of[SET_NO_GRANT];

    if (quota->value)
        check_quota(findings, (struct place){path, quota->line}, quota->text, inventory);
    if (rule->value == NO_GRANT_LEASE)
        check_login_lease(findings, (struct place){path, rule->line}, setting_lease_gres(rule),
                          inventory);
}

void check_policy(struct findings *findings, const struct policy *policy)
{
    check_lines(findings, policy);
    EACH (rule, policy->rules, policy->n_rules) {
        struct place place = {policy->path, rule->line};
        for (int kind = 0; kind < N_CONDITIONS; kind++)
            check_items(findings, place, kind, &rule->conditions[kind]);
        check_hours(findings, place, &rule->conditions[IF_HOURS]);
    }
}

void check_lease_policy(struct findings *findings, const struct inventory *inventory,
                        const struct policy *policy)
{
    check_lease_settings(findings, policy->path, &policy->everyone, inventory);
    EACH (rule, policy->rules, policy->n_rules)
        check_lease_settings(findings, policy->path, &rule->settings, inventory);
}
