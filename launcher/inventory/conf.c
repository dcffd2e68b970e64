#include "launcher/inventory/conf.h"

#include <libgen.h>

bool line_starts_with_key(const struct line *line, const char *key)
{
    size_t length = strlen(key);

    if (strncasecmp(line->text, key, length) != 0)
        return false;
    return line->text[length + strspn(line->text + length, " \t\f\v")] == '=';
}

static const char *included_path(struct pool *pool, const struct conf *conf,
                                 const struct line *line)
{
    const size_t length = strlen("include");

    if (strncasecmp(line->text, "include", length) != 0 || !strspn(line->text + length, " \t"))
        return NULL;

    const char *name = line->text + length + strspn(line->text + length, " \t");
    const char *marker = conf->cluster ? strstr(name, "%c") : NULL;
    if (marker)
        name = pool_printf(pool, "%.*s%s%s", (int)(marker - name), name, conf->cluster, marker + 2);
    return *name == '/' ? name : pool_printf(pool, "%s/%s", conf->directory, name);
}

static int start_include(struct pool *pool, struct conf *conf, const char *path, size_t depth,
                         struct lexer *lexer, struct error *error)
{
    struct file file;

    if (depth > INCLUDE_DEPTH_LIMIT)
        return fail(error, ELOOP,
                    "Include goes deeper than the limit of %d; does a file include itself?",
                    INCLUDE_DEPTH_LIMIT);
    if (conf->paths.n > INCLUDE_COUNT_LIMIT || conf->bytes > FILE_SIZE_LIMIT)
        return fail(error, E2BIG, "Include goes past the limit of %d files or %zu MiB in all",
                    INCLUDE_COUNT_LIMIT, FILE_SIZE_LIMIT >> 20);
    strv_add(pool, &conf->paths, path);

    int r = file_read(pool, path, &file, error);
    if (r < 0)
        return r;
    conf->bytes += file.size;
    return lexer_start(pool, &file, lexer, error);
}

static void add_line(struct pool *pool, struct conf *conf, const struct line *line)
{
    struct line copy = *line;
    struct error ignored;

    if (line_starts_with_key(line, "ClusterName") && line_split(pool, &copy, &ignored) >= 0)
        conf->cluster = line_value(&copy, "ClusterName");
    *PUSH(pool, conf->lines, conf->n_lines) = *line;
}

int conf_add(struct pool *pool, const struct file *file, struct conf *conf, struct error *error)
{
    struct lexer open_files[INCLUDE_DEPTH_LIMIT + 2];
    struct line line;
    int r = lexer_start(pool, file, open_files, error);

    for (size_t n_open = 1; r >= 0 && n_open;) {
        r = lexer_next(&open_files[n_open - 1], &line, error);
        if (r <= 0) {
            n_open--;
            continue;
        }
        const char *path = included_path(pool, conf, &line);
        if (!path) {
            add_line(pool, conf, &line);
            continue;
        }
        if (start_include(pool, conf, path, n_open, &open_files[n_open], error) < 0)
            return fail_at(error, line.place, "%s", error->text);
        n_open++;
    }
    return r;
}

int conf_read(struct pool *pool, const char *path, struct conf *ret, struct error *error)
{
    struct file file;

    *ret = (struct conf){.directory = dirname(pool_strdup(pool, path))};
    strv_add(pool, &ret->paths, path);
    int r = file_read(pool, path, &file, error);
    return r < 0 ? r : conf_add(pool, &file, ret, error);
}
