#include "pam_gres/policy/policy.h"

struct policy policy_default(const char *path)
{
    return (struct policy){.path = path, .everyone = settings_default()};
}

static int parse_condition(struct pool *pool, enum condition_kind kind, const char *list,
                           struct strv *items, struct error *error)
{
    char *rest = pool_strdup(pool, list);

    if (!rest)
        return fail_memory(error);
    if (items->n)
        return fail(error, EINVAL, "the line has it twice; write one comma list");
    while (rest) {
        const char *item = strsep(&rest, ",");
        item += strspn(item, " \t");
        int r = condition_check(kind, item, error);
        if (r < 0)
            return r;
        if (strv_add(pool, items, item) < 0)
            return fail_memory(error);
    }
    return 0;
}

/* The first value of a key wins; later ones must still be valid. */
static int parse_setting(struct pool *pool, const struct pair *pair, const struct line *line,
                         struct settings *settings, struct error *error)
{
    struct setting setting;
    int id = setting_find(pair->key);

    if (id < 0)
        return fail(error, EINVAL, "there is no such key; see pam_gres.conf(5)");
    if (line->word && id >= SET_SCHEDULER)
        return fail(error, EINVAL, "it is for the whole node; put it on a line of its own");

    int r = setting_parse(pool, id, pair->value, &setting, error);
    setting.line = line->place.line;
    if (r >= 0 && !settings->of[id].line)
        settings->of[id] = setting;
    return r;
}

/* `conditions` is NULL outside a Match line. */
static int parse_pairs(struct pool *pool, const struct line *line, struct strv *conditions,
                       struct settings *settings, struct error *error)
{
    EACH (pair, line->pairs, line->n_pairs) {
        int kind = word_index(condition_names, pair->key), r;
        if (kind < 0)
            r = parse_setting(pool, pair, line, settings, error);
        else if (conditions)
            r = parse_condition(pool, kind, pair->value, &conditions[kind], error);
        else
            r = fail(error, EINVAL, "it is a condition; start the line with Match");
        if (r < 0)
            return fail_at(error, line->place, "%.60s=: %s", pair->key, error->text);
    }
    return 0;
}

static int parse_rule(struct pool *pool, const struct line *line, struct policy *policy,
                      struct error *error)
{
    size_t n_conditions = 0;

    if (policy->n_rules == POLICY_RULES_LIMIT)
        return fail_at(error, line->place, "a policy has a limit of %d Match lines",
                       POLICY_RULES_LIMIT);
    struct rule *rule = PUSH(pool, policy->rules, policy->n_rules);
    if (!rule)
        return fail_memory(error);
    rule->line = line->place.line;

    int r = parse_pairs(pool, line, rule->conditions, &rule->settings, error);
    if (r < 0)
        return r;
    EACH (items, rule->conditions, N_CONDITIONS)
        n_conditions += items->n > 0;
    if (!n_conditions)
        return fail_at(error, line->place,
                       "Match needs one of User=, Group=, Service=, From= and Hours=");
    if (n_conditions == line->n_pairs)
        return fail_at(error, line->place,
                       "Match has no setting; settings go on the same line, or after a backslash");
    return 0;
}

static int parse_line(struct pool *pool, struct line *line, struct policy *policy,
                      struct error *error)
{
    int r = line_split(pool, line, error);

    if (r < 0)
        return r;
    if (!line->word)
        return parse_pairs(pool, line, NULL, &policy->everyone, error);
    if (strcaseeq(line->word, "Match"))
        return parse_rule(pool, line, policy, error);
    return fail_at(error, line->place, "expected Key=Value or Match, found '%.60s'", line->word);
}

int policy_parse(struct pool *pool, const struct file *file, struct policy *ret,
                 struct error *error)
{
    struct policy policy = policy_default(file->path);
    struct lexer lexer;
    struct line line;

    policy.stamp = file_stamp(&file->status);
    *ret = policy;
    int r = lexer_start(pool, file, &lexer, error);
    while (r >= 0 && (r = lexer_next(&lexer, &line, error)) > 0)
        r = parse_line(pool, &line, &policy, error);
    policy.file = *file;
    if (r >= 0)
        *ret = policy;
    return r;
}

int policy_load(struct pool *pool, const char *path, struct policy *ret, struct error *error)
{
    struct file file;
    struct stat link;

    *ret = policy_default(path);
    /* Not stat(): a link that leads nowhere is a broken policy, not an absent one. */
    if (lstat(path, &link) < 0 && errno == ENOENT)
        return 0;

    int r = path_check_trusted(path, error);
    if (r >= 0)
        r = file_read_trusted(pool, path, &file, error);
    return r < 0 ? r : policy_parse(pool, &file, ret, error);
}

/* With `any_login`, the conditions on a login count as met. */
static int rule_matches(const struct rule *rule, const struct subject *subject, bool any_login,
                        struct error *error)
{
    int r = 1;

    for (int kind = 0; r > 0 && kind < N_CONDITIONS; kind++)
        if (!any_login || (kind != IF_SERVICE && kind != IF_FROM))
            r = condition_holds(kind, &rule->conditions[kind], subject, error);
    return r;
}

static void fill_unset(struct settings *settings, const struct settings *from)
{
    for (int id = 0; id < N_SETTINGS; id++)
        if (!settings->of[id].text)
            settings->of[id] = from->of[id];
}

int policy_resolve(const struct policy *policy, const struct subject *subject, struct settings *ret,
                   struct error *error)
{
    struct setting on_page = {.text = "auto", .value = NO_GRANT_AUTO};
    int r = 0;

    *ret = (struct settings){0};
    for (size_t i = 0; r >= 0 && i < policy->n_rules; i++) {
        const struct rule *rule = &policy->rules[i];
        const struct setting *exempt = &rule->settings.of[SET_EXEMPT];
        const struct setting *no_grant = &rule->settings.of[SET_NO_GRANT];
        r = rule_matches(rule, subject, false, error);
        if (r > 0)
            fill_unset(ret, &rule->settings);
        if (r > 0 && rule->conditions[IF_SERVICE].n && no_grant->value == NO_GRANT_DENY)
            on_page = *no_grant;
        /* A user who has any login that is not exempt needs a fence, and so is not exempt. */
        if (!r && !subject->service && exempt->line && !exempt->value &&
            !ret->of[SET_EXEMPT].text && (r = rule_matches(rule, subject, true, error)) > 0)
            ret->of[SET_EXEMPT] = *exempt;
        if (r < 0)
            error_locate(error, (struct place){policy->path, rule->line});
    }

    bool exempt_by_rule = ret->of[SET_EXEMPT].value;
    fill_unset(ret, &policy->everyone);
    /* Cockpit's page is where users get a lease, so a login there takes none and needs none. */
    if (streq(subject->service, "cockpit") && ret->of[SET_NO_GRANT].value != NO_GRANT_SHARED)
        ret->of[SET_NO_GRANT] = on_page;
    return r < 0 && !exempt_by_rule ? r : 0;
}
