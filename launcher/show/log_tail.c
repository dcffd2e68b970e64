#include "launcher/show/log_tail.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "launcher/state/history.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"

#define TAIL_BYTES (256 << 10)
#define READ_PATIENCE (5 * USEC_PER_SEC)

/* Past a sequence such as ESC [ 1 ; 31 m, or `at` itself if none begins there. */
static const char *skip_escape(const char *at, const char *end)
{
    if (end - at < 3 || at[0] != '\033' || at[1] != '[')
        return at;
    const char *last = at + 2;
    while (last < end && *last >= ' ' && *last < '@')
        last++;
    return last < end && *last >= '@' && *last <= '~' ? last + 1 : at;
}

static const char *clean_line(struct pool *pool, const char *at, const char *end, bool is_cut)
{
    FATAL_POOL(brief);
    char *line = pool_alloc(&brief, (size_t)(end - at) + 1, 1);
    size_t length = 0;
    bool starts_over = false;

    while (at < end) {
        const char *next = skip_escape(at, end);
        if (next == at && *at != '\r') {
            length = starts_over ? 0 : length;
            is_cut &= !starts_over;
            line[length++] = (char)(*at == '\t' ? ' ' : *at ? *at : '?');
        }
        starts_over = next == at ? *at == '\r' : starts_over;
        at = next == at ? at + 1 : next;
    }
    line[length] = '\0';
    make_printable(line);
    /* The end of a line that has lost its start is what was written last. */
    const char *kept = is_cut && length > LISTED_LIMIT ? line + length - LISTED_LIMIT / 2 : line;
    return printable_copy(
        pool,
        shortened(&brief, pool_printf(&brief, "%s%s", is_cut ? "..." : "", kept), LISTED_LIMIT));
}

struct strv log_tail_of(struct pool *pool, const char *bytes, size_t size, bool is_cut)
{
    const char **lines = pool_alloc(pool, TAIL_LINES, sizeof(*lines)), *end = bytes + size;
    size_t count = 0;

    while (end > bytes && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    while (end && end > bytes && count < TAIL_LINES) {
        const char *newline = memrchr(bytes, '\n', (size_t)(end - bytes));
        lines[TAIL_LINES - ++count] =
            clean_line(pool, newline ? newline + 1 : bytes, end, is_cut && !newline);
        end = newline;
    }
    return (struct strv){lines + TAIL_LINES - count, count};
}

static int read_tail(struct pool *pool, const char *path, uid_t owner, struct strv *ret,
                     struct error *error)
{
    /* O_PATH opens no device or pipe, whatever the path has become. */
    AUTO_FD int found = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (found < 0 || fstat(found, &status) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_uid != owner)
        return fail(error, EPERM, "%s is not a regular file of the run's user", path);

    AUTO_FD int fd =
        open(pool_printf(pool, "/proc/self/fd/%d", found), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int64_t wanted = min_of(status.st_size, TAIL_BYTES);
    char *bytes = pool_alloc(pool, (size_t)wanted + 1, 1);
    ssize_t size = fd < 0 ? -1 : pread(fd, bytes, (size_t)wanted, status.st_size - wanted);
    if (size < 0)
        return fail_errno(error, "cannot read %s", path);
    *ret = log_tail_of(pool, bytes, (size_t)size, wanted < status.st_size);
    return 0;
}

struct reading {
    struct pool *pool;
    const char *path;
    uid_t owner;
};

/* The lines, each after a '>' and before a newline; or else the reason. */
static const char *read_in_child(void *data)
{
    const struct reading *reading = data;
    struct text text = {.pool = reading->pool};
    struct strv lines = {0};
    struct error error;

    if (read_tail(reading->pool, reading->path, reading->owner, &lines, &error) < 0)
        text_add(&text, "!%s", error.text);
    EACH_STRING (line, lines)
        text_add(&text, ">%s\n", *line);
    return text_get(&text);
}

int log_tail_read(struct pool *pool, const char *path, uid_t owner, struct strv *ret,
                  struct error *error)
{
    const char *text;

    *ret = (struct strv){0};
    int r = child_run(pool, "the log's file system", read_in_child,
                      &(struct reading){pool, path, owner}, monotonic_usec() + READ_PATIENCE, &text,
                      error);
    if (r < 0)
        return r;
    if (*text == '!')
        return fail(error, EIO, "%s", text + 1);
    *ret = split(pool, text, "\n");
    EACH_STRING (line, *ret)
        ++*line;
    return 0;
}
