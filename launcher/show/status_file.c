#include "launcher/show/status_file.h"

#include <fcntl.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/file.h"

#define MOST_MIB 64
#define ADVICE "; write it with gres status --json --brief"

static int read_whole(const char *path, struct text *text, struct stat *status, struct error *error)
{
    AUTO_FD int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    char buffer[1 << 16];
    ssize_t size = fd < 0 || fstat(fd, status) < 0 ? -1 : 1;

    while (size > 0 && (size = read(fd, buffer, sizeof(buffer))) > 0) {
        if (text->length + (size_t)size > MOST_MIB << 20)
            return fail(error, EFBIG, "%s is over %d MiB" ADVICE, path, MOST_MIB);
        text_add_bytes(text, buffer, (size_t)size);
    }
    return size < 0 ? fail_errno(error, "cannot read %s", path) : 0;
}

/* A tool that rewrites JSON can make 1.0 or "1" of 1, which would pass for a missing value. */
static bool has_whole_numbers(const json_t *status)
{
    const json_t *count =
        json_object_get(json_array_get(json_object_get(status, "gres"), 0), "free");

    return !count || json_is_integer(count);
}

static int parse(const char *path, const struct text *text, json_t **ret, struct error *error)
{
    const char *data = text_get(text);
    json_error_t mistake;

    if (!text->length)
        return fail(error, EINVAL, "%s is empty" ADVICE, path);
    if (strlen(data) < text->length)
        return fail(error, EINVAL, "%s is UTF-16 or binary, and not UTF-8" ADVICE, path);
    json_t *status = json_loads(or_else(after_prefix(data, "\xef\xbb\xbf"), data), 0, &mistake);
    if (!status)
        return fail(error, EINVAL, "%s:%d: this is not JSON: %s" ADVICE, path, mistake.line,
                    mistake.text);
    bool is_status = json_is_string(json_object_get(status, "node")) &&
                     json_is_array(json_object_get(status, "gres")) &&
                     json_is_array(json_object_get(status, "queue"));
    if (is_status && has_whole_numbers(status)) {
        *ret = status;
        return 0;
    }
    json_decref(status);
    return fail(error, EINVAL, "%s %s" ADVICE, path,
                is_status ? "has its whole numbers in another form"
                          : "is not the status of a node");
}

int status_file_read(struct pool *pool, const char *path, struct shown_node *ret,
                     struct error *error)
{
    FATAL_POOL(brief);
    struct text text = {.pool = &brief};
    struct stat file = {0};

    *ret = (struct shown_node){.file = basename(path)};
    int r = read_whole(path, &text, &file, error);
    if (r < 0 || (r = parse(path, &text, &ret->status, error)) < 0) {
        ret->problem = pool_strdup(pool, error->text);
        return r;
    }
    json_t *now = json_object_get(ret->status, "now");
    ret->at = json_is_integer(now) ? json_integer_value(now) : file.st_mtime;
    return 0;
}
