/* A file of commands. Its first line is also tried as the value of --array. */
#include "launcher/cli/tasks.h"
#include "tests/fuzz/fuzz.h"

static void check_order(const struct tasks *tasks)
{
    require(tasks->n <= MOST_TASKS);
    for (size_t i = 0; i < tasks->n; i++)
        require(tasks->at[i].index > (i ? tasks->at[i - 1].index : -1));
}

static void require_same(struct pool *pool, const char *text, const struct tasks *tasks)
{
    struct file file = file_of("runs", text);
    struct error error = {0};
    struct tasks again;

    require(tasks_of_text(pool, &file, &again, &error) >= 0 && again.n == tasks->n);
    for (size_t i = 0; i < again.n; i++)
        require(again.at[i].index == tasks->at[i].index &&
                streq(again.at[i].line, tasks->at[i].line));
}

static const char *with_line_ends(struct pool *pool, const char *text, const char *end)
{
    struct text saved = {.pool = pool};

    for (; *text; text++)
        text_add_bytes(&saved, *text == '\n' ? end : text, *text == '\n' ? strlen(end) : 1);
    return text_get(&saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    char *text = memcpy(pool_alloc(&pool, size + 1, 1), data, size);
    struct file file = {.path = "runs", .data = text, .size = size};
    struct error error = {0};
    struct tasks tasks;
    int most;

    const char *first = pool_strndup(&pool, text, strcspn(text, "\n"));
    if (succeeded(tasks_of_array(&pool, first, &tasks, &most, &error), &error)) {
        require(tasks.n || most > 0);
        check_order(&tasks);
    }
    if (!succeeded(tasks_of_text(&pool, &file, &tasks, &error), &error))
        return 0;
    check_order(&tasks);
    EACH (task, tasks.at, tasks.n)
        require(*task->line && *task->line != '#' && !strchr(task->line, '\r'));
    require_same(&pool, pool_printf(&pool, "%s\x1a", text), &tasks);
    if (!strchr(text, '\r')) {
        require_same(&pool, with_line_ends(&pool, text, "\r"), &tasks);
        require_same(&pool, with_line_ends(&pool, text, " \t\r\n"), &tasks);
    }
    return 0;
}
