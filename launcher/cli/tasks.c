#include "launcher/cli/tasks.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/shell_scan.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/lexer.h"
#include "pam_gres/base/quantity.h"

#define BLANKS " \t\f\v"
#define DOS_END "\x1a"

static bool scan_index(const char **cursor, int64_t *ret)
{
    return scan_number(cursor, ret) && *ret <= INT32_MAX;
}

static bool skip(const char **cursor, char c)
{
    bool is_there = **cursor == c;

    *cursor += is_there;
    return is_there;
}

static int add_range(struct pool *pool, const char *text, struct tasks *tasks, struct error *error)
{
    const char *cursor = text;
    int64_t first = 0, step = 1;
    bool reads = scan_index(&cursor, &first);
    int64_t last = first;

    if (reads && skip(&cursor, '-'))
        reads = scan_index(&cursor, &last) && (!skip(&cursor, ':') || scan_index(&cursor, &step));
    if (!reads || *cursor)
        return fail(error, EINVAL, "'%.60s' is not like 3, 0-9 or 0-15:4, with indexes up to %d",
                    text, INT32_MAX);
    if (last < first)
        return fail(error, EINVAL, "%.60s runs backwards; write %d-%d", text, (int)last,
                    (int)first);
    if (!step)
        return fail(error, EINVAL, "%.60s has a step of 0; give 1 or more", text);
    if ((int64_t)tasks->n + (last - first) / step >= MOST_TASKS)
        return fail(error, E2BIG, "with %.60s the array has over %d runs; submit it in parts", text,
                    MOST_TASKS);
    for (int64_t index = first; index <= last; index += step)
        PUSH(pool, tasks->at, tasks->n)->index = (int)index;
    return 0;
}

static int compare_indexes(const void *a, const void *b)
{
    return ((const struct task *)a)->index - ((const struct task *)b)->index;
}

int tasks_of_array(struct pool *pool, const char *text, struct tasks *ret, int *ret_most_at_once,
                   struct error *error)
{
    const char *percent = strchrnul(text, '%');
    char *ranges = percent == text && *percent ? NULL : pool_strndup(pool, text, percent - text);
    struct tasks tasks = {0};
    int64_t most = 0;

    if (*percent && (!parse_number(percent + 1, INT32_MAX, &most) || !most))
        return fail(error, EINVAL, "'%.60s' is not like %%2, for at most 2 runs at once", percent);
    while (ranges) {
        int r = add_range(pool, strsep(&ranges, ","), &tasks, error);
        if (r < 0)
            return r;
    }
    if (tasks.n)
        qsort(tasks.at, tasks.n, sizeof(tasks.at[0]), compare_indexes);
    for (size_t i = 1; i < tasks.n; i++)
        if (tasks.at[i].index == tasks.at[i - 1].index)
            return fail(error, EINVAL, "the index %d is there twice; give each once",
                        tasks.at[i].index);
    *ret = tasks;
    *ret_most_at_once = (int)most;
    return 0;
}

/* The next line, without its end and the blanks before that. */
static char *take_line(struct lexer *lexer)
{
    /* A byte-order mark can start any line of files that were concatenated. */
    const char *start = or_else(after_prefix(lexer->cursor, "\ufeff"), lexer->cursor);
    size_t length = strcspn(start, "\r\n");

    lexer->place.line++;
    lexer->cursor =
        or_else(after_prefix(start + length, "\r\n"), start + length + (start[length] != '\0'));
    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    return pool_strndup(lexer->pool, start, length);
}

static int check_characters(struct pool *pool, const char *line, size_t length, struct error *error)
{
    const char *printable = printable_copy(pool, line);

    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)line[i];
        if (line[i] == printable[i] || byte == '\t')
            continue;
        if (byte < 0x80)
            return fail(error, EILSEQ, "byte %zu is the control character ^%c; take it out", i + 1,
                        byte ^ 0x40);
        return fail(error, EILSEQ,
                    "byte %zu, 0x%02x, starts no printable UTF-8 character; save the file as "
                    "UTF-8, or take the character out",
                    i + 1, byte);
    }
    return 0;
}

/* Reads a line and those that continue it. The task has no line if they hold no command. */
static int take_task(struct lexer *lexer, struct task *ret, struct error *error)
{
    struct place place = {lexer->place.path, lexer->place.line + 1};
    struct text command = {.pool = lexer->pool};
    struct shell_scan scan = {0};

    do {
        const char *line = take_line(lexer);
        line += command.length ? 0 : strspn(line, BLANKS);
        if (!*line)
            break;
        if (shell_scan_line(&scan, line, error) < 0 ||
            check_characters(lexer->pool, line, scan.length, error) < 0)
            return fail_at(error, lexer->place, "%s", error->text);
        text_add_bytes(&command, line, scan.length);
        if (scan.continues && shell_scan_is_literal(&scan))
            text_add(&command, "\\\n");
    } while (scan.continues);

    *ret = (struct task){.index = (int)place.line};
    if (!command.length)
        return 0;
    /* A blank after a backslash may be a word's. */
    while (command.length > 1 && strchr(BLANKS, command.data[command.length - 1]) &&
           command.data[command.length - 2] != '\\')
        command.data[--command.length] = '\0';
    if (command.length >= LINE_LIMIT)
        return fail_at(error, place,
                       "the command has %zu bytes, and the kernel gives a shell under 128 KiB; "
                       "put it in a script",
                       command.length);
    if (shell_scan_finish(&scan, command.data, error) < 0)
        return fail_at(error, place, "%s", error->text);
    ret->line = command.data;
    return 0;
}

int tasks_of_text(struct pool *pool, const struct file *file, struct tasks *ret,
                  struct error *error)
{
    struct file text = *file;
    struct tasks tasks = {0};
    struct lexer lexer;
    struct task task;

    while (text.size && text.data[text.size - 1] &&
           strchr(BLANKS "\r\n" DOS_END, text.data[text.size - 1]))
        text.size--;
    /* Up to the first NUL, so that its line can be named. */
    text.data = pool_strndup(pool, text.data, strnlen(text.data, text.size));
    bool has_nul = strlen(text.data) < text.size;
    text.size = strlen(text.data);
    int r = lexer_start(pool, &text, &lexer, error);
    if (r < 0)
        return r;
    if (has_nul) {
        while (strpbrk(lexer.cursor, "\r\n"))
            (void)take_line(&lexer);
        lexer.place.line++;
        return fail_at(error, lexer.place,
                       "the line has a NUL byte, as UTF-16 or a program does; save the commands "
                       "as UTF-8 text");
    }

    while (*lexer.cursor) {
        if ((r = take_task(&lexer, &task, error)) < 0)
            return r;
        if (task.line && tasks.n == MOST_TASKS)
            return fail_at(error, ((struct place){file->path, (unsigned)task.index}),
                           "the file has over %d commands; submit it in parts", MOST_TASKS);
        if (task.line)
            *PUSH(pool, tasks.at, tasks.n) = task;
    }
    if (!tasks.n)
        return fail(error, ENODATA, "%s has no command; write one on each line", file->path);
    *ret = tasks;
    return 0;
}

/* Not by file_read(), which takes no pipe. */
int tasks_of_file(struct pool *pool, const char *path, struct tasks *ret, struct error *error)
{
    bool is_stdin = streq(path, "-");
    char *data = pool_alloc(pool, FILE_SIZE_LIMIT + 2, 1);
    struct file file = {.path = is_stdin ? "standard input" : path, .data = data};
    FILE *stream = is_stdin ? stdin : fopen(path, "re");

    if (!stream)
        return fail_errno(error, "cannot read %s", file.path);
    file.size = fread(data, 1, FILE_SIZE_LIMIT + 1, stream);
    int r = ferror(stream) ? fail_errno(error, "cannot read %s", file.path) : 0;
    if (!is_stdin)
        (void)fclose(stream);
    if (r >= 0 && file.size > FILE_SIZE_LIMIT)
        return fail(error, EFBIG, "%s is larger than the limit of %zu MiB; submit it in parts",
                    file.path, FILE_SIZE_LIMIT >> 20);
    return r < 0 ? r : tasks_of_text(pool, &file, ret, error);
}
