#include "launcher/state/submission.h"

#include <limits.h>

#include "launcher/common/rows.h"
#include "launcher/state/id_ranges.h"
#include "launcher/state/runs.h"

#define LAST_LINE "\nEnd\n"

static const struct field submission_fields[] = {
    FIELD("Command", struct submission, command),
    FIELD("Directory", struct submission, directory),
    FIELD("After", struct submission, after),
    FIELD("AfterAny", struct submission, after_any),
    FIELD("MostAtOnce", struct submission, most_at_once),
    FIELD("Notifies", struct submission, notifies),
};
static const struct field task_fields[] = {FIELD("Index", struct task, index),
                                           FIELD("Line", struct task, line)};

static const struct row_type submission_row =
    RECORD_TYPE("Submission", 1, struct submission, submission_fields);
static const struct row_type task_row = ROW_TYPE("Task", struct task, task_fields);

const char *submission_format(struct pool *pool, const struct submission *submission)
{
    struct text body = {.pool = pool};

    row_write(&body, &submission_row, submission);
    rows_write(&body, &task_row, submission->tasks.at, submission->tasks.n);
    return pool_printf(pool, "%s%s", record_seal(&body), submission->launch);
}

static bool is_over(const char *text, size_t limit)
{
    return text && strlen(text) > limit;
}

int submission_parse(struct pool *pool, const char *text, struct submission *ret,
                     struct error *error)
{
    const char *end = strstr(text, LAST_LINE);
    size_t length = end ? (size_t)(end - text) + strlen(LAST_LINE) : 0;
    struct record record;

    int r = record_parse(pool, "the submission", pool_strndup(pool, text, length), &record, error);
    if (r >= 0)
        r = record_get(&record, &submission_row, ret, error);
    if (r >= 0)
        r = record_list(&record, &task_row, &ret->tasks.at, &ret->tasks.n, error);
    if (r < 0)
        return r;
    ret->launch = text + length;

    bool is_large = ret->tasks.n > MOST_TASKS || is_over(ret->command, COMMAND_LIMIT) ||
                    is_over(ret->directory, PATH_MAX);
    EACH (task, ret->tasks.at, ret->tasks.n)
        is_large |= is_over(task->line, LINE_LIMIT);
    if (is_large || ret->most_at_once < 0 || !*ret->launch)
        return fail(error, EINVAL, "the submission has no command, or is over a limit");
    if (is_over(ret->after, ID_LIST_LIMIT) || is_over(ret->after_any, ID_LIST_LIMIT))
        return fail(error, EMSGSIZE, "the ids to wait for are over %d bytes; give ranges, as L5-L9",
                    ID_LIST_LIMIT);
    return 0;
}
