#include "pam_gres/base/lexer.h"

#define BLANKS " \t\f\v"

void error_locate(struct error *error, struct place place)
{
    if (place.line)
        error_wrap(error, "%s:%u", place.path, place.line);
    else if (place.path)
        error_wrap(error, "%s", place.path);
}

int lexer_start(struct pool *pool, const struct file *file, struct lexer *ret, struct error *error)
{
    struct place place = {.path = file->path};

    if (after_prefix(file->data, "\xff\xfe") || after_prefix(file->data, "\xfe\xff"))
        return fail_at(error, place, "the file is in UTF-16 or UTF-32; save it as UTF-8");
    if (strlen(file->data) != file->size)
        return fail_at(error, place,
                       "the file has NUL bytes, as UTF-16 or binary data does; save it as UTF-8");
    *ret = (struct lexer){.pool = pool, .place = place, .cursor = file->data};
    return 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == '\v';
}

/* Appends one physical line, less its comment. Returns whether the next line continues it. */
static bool take_physical_line(struct lexer *lexer, struct text *text)
{
    /* A byte-order mark can start any line of files that were concatenated. */
    const char *start = or_else(after_prefix(lexer->cursor, "\xef\xbb\xbf"), lexer->cursor);
    size_t full = strcspn(start, "\r\n"), backslashes = 0;

    lexer->place.line++;
    lexer->cursor =
        or_else(after_prefix(start + full, "\r\n"), start + full + (start[full] != '\0'));

    size_t length = strcspn(start, "\\#\r\n");
    while (length < full && start[length] != '#')
        length += start[length] == '\\' && length + 1 < full ? 2 : 1;
    while (length && is_blank(start[length - 1]))
        length--;
    while (backslashes < length && start[length - 1 - backslashes] == '\\')
        backslashes++;

    bool continues = backslashes % 2;
    if (length)
        text_add_bytes(text, start, length - continues);
    return continues;
}

static void remove_escapes(char *text)
{
    char *to = strchrnul(text, '\\');

    for (const char *from = to; *from; from++) {
        if (*from == '\\' && from[1])
            from++;
        *to++ = *from;
    }
    *to = '\0';
}

int lexer_next(struct lexer *lexer, struct line *ret, struct error *error)
{
    while (*lexer->cursor) {
        struct text text = {.pool = lexer->pool};
        struct place place = {lexer->place.path, lexer->place.line + 1};

        while (take_physical_line(lexer, &text) && *lexer->cursor)
            continue;
        if (text.failed)
            return fail_memory(error);
        if (!text.length)
            continue;
        remove_escapes(text.data);

        size_t indent = strspn(text.data, BLANKS);
        if (text.data[indent]) {
            *ret = (struct line){.place = place, .text = text.data + indent, .indent = indent};
            return 1;
        }
    }
    return 0;
}

/* Characters that a word processor or a web page puts in, and that look like ours. */
static int check_lookalikes(const struct line *line, struct error *error)
{
    static const struct {
        const char *bytes, *name;
    } lookalikes[] = {
        {"\xc2\xa0", "a no-break space"},       {"\xe2\x80\xaf", "a no-break space"},
        {"\xe3\x80\x80", "a wide space"},       {"\xe2\x80\x8b", "a zero-width space"},
        {"\xe2\x80\x9c", "a curly quote"},      {"\xe2\x80\x9d", "a curly quote"},
        {"\xe2\x80\x93", "a typographic dash"}, {"\xe2\x88\x92", "a typographic dash"},
        {"\x1a", "a DOS end-of-file mark"},
    };
    const char *unusual = line->text;

    while (*unusual >= ' ' && *unusual <= '~')
        unusual++;
    if (!*unusual)
        return 0;
    EACH (lookalike, lookalikes, ARRAY_SIZE(lookalikes))
        if (strstr(line->text, lookalike->bytes))
            return fail_at(error, line->place, "the line has %s; retype it in plain ASCII",
                           lookalike->name);
    return 0;
}

/* Cuts the value out in place, without its quotes. Returns what follows, or NULL. */
static char *cut_value(char *value)
{
    char *from = value, *to = value;
    bool quoted = false;

    for (; *from && (quoted || !is_blank(*from)); from++) {
        if (*from == '"')
            quoted = !quoted;
        else
            *to++ = *from;
    }
    from += strspn(from, BLANKS);
    *to = '\0';
    return quoted ? NULL : from;
}

static int cut_pairs(struct pool *pool, struct line *line, struct error *error)
{
    char *cursor = pool_strdup(pool, line->text);
    if (!cursor)
        return fail_memory(error);

    for (bool first = true; *cursor; first = false) {
        char *key = cursor, *key_end = key + strcspn(key, BLANKS "=");
        cursor = key_end + strspn(key_end, BLANKS);
        bool has_value = *cursor == '=';
        *key_end = '\0';
        if (!has_value && first) {
            line->word = key;
            continue;
        }
        if (!has_value)
            return fail_at(error, line->place,
                           "expected Key=Value, found '%.60s'; look for a missing =, or a blank in "
                           "a value that is not in double quotes",
                           key);
        if (!*key)
            return fail_at(error, line->place, "an '=' has no key before it");

        char *value = cursor + 1 + strspn(cursor + 1, BLANKS);
        if (!*value)
            return fail_at(error, line->place, "%.60s= has no value", key);
        cursor = cut_value(value);
        if (!cursor)
            return fail_at(error, line->place, "the quote in %.60s= is not closed", key);

        struct pair *pair = PUSH(pool, line->pairs, line->n_pairs);
        if (!pair)
            return fail_memory(error);
        *pair = (struct pair){key, value};
    }
    return 0;
}

int line_split(struct pool *pool, struct line *line, struct error *error)
{
    int r = cut_pairs(pool, line, error);

    /* Where both are wrong, the look-alike is the cause. */
    if (r != -ENOMEM && check_lookalikes(line, error) < 0)
        return r < 0 ? r : -EILSEQ;
    return r;
}

const char *line_value(const struct line *line, const char *key)
{
    /* The first letter, in either case, rules out most keys without a call. */
    for (size_t i = line->n_pairs; i-- > 0;)
        if ((*line->pairs[i].key | ' ') == (*key | ' ') && strcaseeq(line->pairs[i].key, key))
            return line->pairs[i].value;
    return NULL;
}
