#include "launcher/inventory/conf.h"

#include <ctype.h>
#include <libgen.h>
#include <limits.h>

#define BLANKS " \t\f\v"
#define OPERATORS "-*+/" /* Key+=Value is Key=Value, for every key that we read */

/* Moves past the '=' that follows a key. NULL if there is none. */
static const char *after_equals(const char *cursor)
{
    cursor += strspn(cursor, BLANKS);
    cursor += *cursor && strchr(OPERATORS, *cursor);
    return *cursor == '=' ? cursor + 1 + strspn(cursor + 1, BLANKS) : NULL;
}

/* To Slurm a quote is a plain character, unless a pair of them makes up the whole value. */
static bool split_as_slurm(struct pool *pool, struct line *line)
{
    for (const char *key = line->text; *key; key += strspn(key, BLANKS)) {
        size_t key_length = strcspn(key, BLANKS OPERATORS "=");
        const char *value = after_equals(key + key_length);
        if (!key_length || !value || !*value)
            return false;

        const char *close = *value == '"' ? strchr(value + 1, '"') : NULL;
        bool quoted = close && (!close[1] || strchr(BLANKS, close[1]));
        size_t length = quoted ? (size_t)(close - value) - 1 : strcspn(value, BLANKS);
        *PUSH(pool, line->pairs, line->n_pairs) = (struct pair){
            pool_strndup(pool, key, key_length), pool_strndup(pool, value + quoted, length)};
        key = value + length + (quoted ? 2 : 0);
    }
    return true;
}

int conf_split(struct pool *pool, struct line *line, struct error *error)
{
    struct line copy = *line;

    if (!split_as_slurm(pool, &copy))
        return line_split(pool, line, error); /* which says what is wrong */
    *line = copy;
    return 0;
}

/* Lines that do not split are skipped: the files have many keys that are not our business. */
struct strv conf_values(struct pool *pool, const struct conf *conf, const char *key)
{
    struct strv values = {0};
    struct error ignored;

    EACH (line, conf->lines, conf->n_lines) {
        struct line copy = *line;
        if (strcasestr(line->text, key) && conf_split(pool, &copy, &ignored) >= 0 &&
            line_value(&copy, key))
            strv_add(pool, &values, line_value(&copy, key));
    }
    return values;
}

const char *conf_global(struct pool *pool, const struct conf *conf, const char *key)
{
    struct strv values = conf_values(pool, conf, key);
    return values.n ? values.at[values.n - 1] : NULL;
}

bool conf_is_true(const char *value)
{
    static const char *const words[] = {"yes", "up", "true", "1", NULL};
    return value && word_index(words, value) >= 0;
}

bool line_starts_with_key(const struct line *line, const char *key)
{
    size_t length = strlen(key);

    return strncasecmp(line->text, key, length) == 0 && after_equals(line->text + length);
}

static const char *included_path(struct pool *pool, const struct conf *conf,
                                 const struct line *line)
{
    const size_t length = strlen("include");

    if (strncasecmp(line->text, "include", length) != 0 || !strspn(line->text + length, " \t"))
        return NULL;

    const char *rest = line->text + length + strspn(line->text + length, " \t");
    struct text expanded = {.pool = pool};
    for (const char *marker;
         conf->cluster && expanded.length < PATH_MAX && (marker = strstr(rest, "%c"));
         rest = marker + 2)
        text_add(&expanded, "%.*s%s", (int)(marker - rest), rest, conf->cluster);

    const char *name = pool_printf(pool, "%s%s", text_get(&expanded), rest);
    return *name == '/' ? name : pool_printf(pool, "%s/%s", conf->directory, name);
}

static int start_include(struct pool *pool, struct conf *conf, const char *path, size_t depth,
                         struct lexer *lexer, struct error *error)
{
    struct file file;

    if (strchr(path, '*'))
        return fail(error, EINVAL, "Slurm does not expand the * in an Include; name each file");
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

    if (line_starts_with_key(line, "ClusterName") && conf_split(pool, &copy, &ignored) >= 0) {
        char *cluster = pool_strdup(pool, or_else(line_value(&copy, "ClusterName"), ""));
        for (char *c = cluster; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        conf->cluster = cluster;
    }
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
        if (conf->skips_patterns && strchr(path, '*'))
            continue;
        if (start_include(pool, conf, path, n_open, &open_files[n_open], error) < 0)
            return fail_at(error, line.place, "%s", error->text);
        n_open++;
    }
    return r;
}

int conf_read(struct pool *pool, const char *path, bool skips_patterns, struct conf *ret,
              struct error *error)
{
    struct file file;

    *ret = (struct conf){.directory = dirname(pool_strdup(pool, path)),
                         .skips_patterns = skips_patterns};
    strv_add(pool, &ret->paths, path);
    int r = file_read(pool, path, &file, error);
    return r < 0 ? r : conf_add(pool, &file, ret, error);
}
