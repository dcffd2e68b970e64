#include "launcher/cli/launch.h"

#include <signal.h>
#include <sys/wait.h>

static const struct field launch_fields[] = {
    FIELD("Directory", struct launch, directory),
    FIELD("Umask", struct launch, umask),
    FIELD("IgnoredSignals", struct launch, traits.ignored_signals),
    FIELD("BlockedSignals", struct launch, traits.blocked_signals),
    FIELD("Personality", struct launch, traits.personality),
    FIELD("TimerSlack", struct launch, traits.timer_slack),
    FIELD("NoHugePages", struct launch, traits.no_huge_pages),
    FIELD("MemoryPolicy", struct launch, traits.memory_policy),
    FIELD("MemoryNodes", struct launch, traits.memory_nodes),
};
/* A row for each, as a list in a field could not hold an empty word. */
static const struct field text_fields[] = {{"Text", FIELD_STRING, 0, NULL}};

static const struct row_type launch_row = RECORD_TYPE("Launch", 1, struct launch, launch_fields);
static const struct row_type word_row = ROW_TYPE("Word", const char *, text_fields);
static const struct row_type variable_row = ROW_TYPE("Variable", const char *, text_fields);

const char *launch_format(struct pool *pool, const struct launch *launch)
{
    struct text body = {.pool = pool};

    row_write(&body, &launch_row, launch);
    rows_write(&body, &word_row, launch->command.at, launch->command.n);
    rows_write(&body, &variable_row, launch->environment.at, launch->environment.n);
    return record_seal(&body);
}

int launch_parse(struct pool *pool, const char *text, struct launch *ret, struct error *error)
{
    struct record record;

    int r = record_parse(pool, "the run's command", or_else(text, ""), &record, error);
    if (r >= 0)
        r = record_get(&record, &launch_row, ret, error);
    if (r >= 0)
        r = record_list(&record, &word_row, &ret->command.at, &ret->command.n, error);
    if (r >= 0)
        r = record_list(&record, &variable_row, &ret->environment.at, &ret->environment.n, error);
    if (r < 0)
        return r;
    EACH_STRING (word, ret->command)
        *word = or_else(*word, "");
    EACH_STRING (variable, ret->environment)
        *variable = or_else(*variable, "");
    return ret->command.n && ret->directory ? 0 : fail(error, EINVAL, "the run has no command");
}

const char *log_path(struct pool *pool, const char *pattern, const char *id)
{
    struct text path = {.pool = pool};

    for (const char *mark; (mark = strstr(pattern, "%j")); pattern = mark + 2)
        text_add(&path, "%.*s%s", (int)(mark - pattern), pattern, id);
    text_add(&path, "%s", pattern);
    return text_get(&path);
}

const char *describe_exit(struct pool *pool, int wait_status, int *ret_status)
{
    if (WIFEXITED(wait_status)) {
        *ret_status = WEXITSTATUS(wait_status);
        return pool_printf(pool, "its command exited with status %d", *ret_status);
    }
    *ret_status = 128 + WTERMSIG(wait_status);
    return pool_printf(pool, "its command was killed by SIG%s",
                       or_else(signal_name(WTERMSIG(wait_status)), "RT"));
}
