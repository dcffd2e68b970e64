#include "launcher/cli/launch.h"

#include <signal.h>
#include <sys/wait.h>

#include "launcher/state/history.h"

static const struct field launch_fields[] = {
    FIELD("Directory", struct launch, directory),
    FIELD("Shell", struct launch, shell),
    FIELD("Notify", struct launch, notify),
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
    return (ret->command.n || ret->shell) && ret->directory
               ? 0
               : fail(error, EINVAL, "the run has no command");
}

const char *shell_for_lines(const char *usual)
{
    static const char *const known[] = {"bash", "zsh", "ksh", "dash", NULL};

    return usual && *usual == '/' && word_index(known, basename(usual)) >= 0 ? usual : "/bin/sh";
}

const char *run_log(struct pool *pool, const struct run *run)
{
    struct text path = {.pool = pool};

    for (const char *at = run->log; *at; at++) {
        if (after_prefix(at, "%j"))
            text_add(&path, "%s", run->ticket.id);
        else if (after_prefix(at, "%a") && run->ticket.array)
            text_add(&path, "%d", run->index);
        else {
            text_add_bytes(&path, at, 1);
            continue;
        }
        at++;
    }
    return text_get(&path);
}

static void add_quoted(struct text *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

    if (*word && !word[strspn(word, plain)]) {
        text_add(text, "%s", word);
        return;
    }
    text_add(text, "'");
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        text_add(text, "%.*s'\\''", (int)(quote - word), word);
    text_add(text, "%s'", word);
}

const char *command_text(struct pool *pool, char *const *words, size_t limit)
{
    struct text text = {.pool = pool};

    for (; *words && text.length <= limit; words++) {
        text_separate(&text, " ");
        add_quoted(&text, *words);
    }
    return shortened(pool, text_get(&text), limit);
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
