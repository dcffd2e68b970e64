#include "launcher/pamfiles/pam_text.h"

#include <ctype.h>
#include <inttypes.h>

#define BLANKS " \t\r\n"
#define BEGIN "# BEGIN pam_gres"
#define END "# END pam_gres"
#define BEGIN_LINE BEGIN ": gres setup writes these lines, and gres setup --undo takes them out\n"
#define NEWLINE_ADDED END " (and the newline before BEGIN)"
#define GROUP_LIMIT 256

static const char *const types[] = {"auth", "account", "password", "session", NULL};

/* A word in square brackets may hold blanks. */
static struct strv split_words(struct pool *pool, const char *text)
{
    struct strv words = {0};

    while (*(text += strspn(text, BLANKS))) {
        bool bracketed = *text == '[';
        size_t length = strcspn(text += bracketed, bracketed ? "]" : BLANKS);
        strv_add(pool, &words, pool_strndup(pool, text, length));
        text += length + (text[length] != '\0');
    }
    return words;
}

static void fill_rule(struct pool *pool, const char *rule, struct pam_line *line)
{
    struct strv words = split_words(pool, rule);

    if (words.n >= 2 && strcaseeq(words.at[0], "@include")) {
        line->control = "include";
        line->module = words.at[1];
    } else if (words.n >= 3) {
        line->type = words.at[0] + (words.at[0][0] == '-');
        line->control = words.at[1];
        line->module = words.at[2];
        line->arguments = (struct strv){words.at + 3, words.n - 3};
    }
}

/* Adds one physical line to the rule, and returns whether the rule goes on. */
static bool take_physical_line(const char **cursor, struct text *rule)
{
    const char *start = *cursor;
    size_t full = strcspn(start, "\n"), length = strcspn(start, "#\n");
    bool has_comment = length < full;

    *cursor += full + (start[full] != '\0');
    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    /* Like libpam, look past comments and blank lines for the rest of a rule. */
    if (!length)
        return rule->length > 0;

    bool continues = !has_comment && start[length - 1] == '\\';
    text_add_bytes(rule, start, length - continues);
    text_add(rule, " ");
    return continues;
}

struct pam_lines pam_parse(struct pool *pool, const char *text)
{
    struct pam_lines lines = {0};

    for (unsigned number = 1; *text;) {
        struct pam_line *line = PUSH(pool, lines.at, lines.n);
        struct text rule = {.pool = pool};
        const char *start = text;

        line->number = number;
        do {
            line->unfinished = take_physical_line(&text, &rule);
            number++;
        } while (line->unfinished && *text);
        line->text = pool_strndup(pool, start, (size_t)(text - start));
        fill_rule(pool, text_get(&rule), line);
    }
    return lines;
}

bool pam_line_calls(const struct pam_line *line, const char *module)
{
    const char *slash = line->module ? strrchr(line->module, '/') : NULL;
    return line->type && streq(slash ? slash + 1 : line->module, module);
}

int pam_check_group(const char *group, struct error *error)
{
    bool fits = *group && strlen(group) <= GROUP_LIMIT && !ends_with(group, "\\");

    for (const char *c = group; *c; c++)
        fits &= !iscntrl((unsigned char)*c) && !strchr("#:[]", *c);
    return fits ? 0 : fail(error, EINVAL, "a PAM file cannot name the group '%.60s'", group);
}

static bool is_marker(const struct pam_line *line, const char *marker)
{
    return after_prefix(line->text + strspn(line->text, BLANKS), marker);
}

/* The first block among the lines, with both of its markers; or no lines. */
static struct pam_lines find_block(struct pam_lines lines)
{
    struct pam_line *begin = NULL;

    EACH (line, lines.at, lines.n) {
        if (is_marker(line, BEGIN))
            begin = line;
        else if (begin && is_marker(line, END))
            return (struct pam_lines){begin, (size_t)(line - begin) + 1};
    }
    return (struct pam_lines){0};
}

static const char *options_in_block(struct pool *pool, const char *text, const char *type)
{
    struct pam_lines block = find_block(pam_parse(pool, text));
    struct text options = {.pool = pool};

    EACH (line, block.at, block.n) {
        if (!pam_line_calls(line, PAM_MODULE) || !strcaseeq(line->type, type))
            continue;
        /* The module's own options need no brackets. */
        EACH_STRING (option, line->arguments)
            if (**option && !(*option)[strcspn(*option, BLANKS "[\\")])
                text_add(&options, " %s", *option);
        break;
    }
    return text_get(&options);
}

static void add_jump(struct text *out, const char *type, size_t over, const char *rest)
{
    text_add(out, "%s [success=%zu default=ignore] %s\n", type, over, rest);
}

static void add_phase(struct text *out, const char *text, const char *type,
                      const struct pam_block *block)
{
    size_t left = block->groups.n + 1;
    /* The module never sees these logins, so have pam_succeed_if log them. */
    const char *logging = block->account && streq(type, "session") ? "quiet_fail" : "quiet";

    add_jump(out, type, left + (block->system_below ? 2 : 0), "pam_succeed_if.so quiet uid eq 0");
    if (block->system_below) {
        text_add(out, "%s [success=ignore default=1] pam_succeed_if.so quiet uid < %" PRId64 "\n",
                 type, block->system_below);
        add_jump(out, type, left, "pam_localuser.so");
    }
    EACH_STRING (group, block->groups) {
        const char *word = strchr(*group, ' ') ? pool_printf(out->pool, "[%s]", *group) : *group;
        add_jump(out, type, --left,
                 pool_printf(out->pool, "pam_succeed_if.so %s user ingroup %s", logging, word));
    }
    text_add(out, "%s required " PAM_MODULE "%s\n", type, options_in_block(out->pool, text, type));
}

static const char *format_block(struct pool *pool, const char *text, const struct pam_block *block,
                                const char *end)
{
    struct text out = {.pool = pool};

    text_add(&out, BEGIN_LINE);
    if (block->account)
        add_phase(&out, text, "account", block);
    add_phase(&out, text, "session", block);
    text_add(&out, "%s\n", end);
    return text_get(&out);
}

const char *pam_block_format(struct pool *pool, const char *text, const struct pam_block *block)
{
    return format_block(pool, text, block, END);
}

const char *pam_block_put(struct pool *pool, const char *text, const struct pam_block *block)
{
    const char *rest = pam_block_remove(pool, text);
    bool whole = !*rest || ends_with(rest, "\n");

    return pool_printf(pool, "%s%s%s", rest, whole ? "" : "\n",
                       format_block(pool, text, block, whole ? END : NEWLINE_ADDED));
}

/* A jump that someone added goes too: with the module gone it would land past the end. */
static bool goes_with_block(const struct pam_line *line)
{
    return is_marker(line, BEGIN) || is_marker(line, END) || pam_line_calls(line, PAM_MODULE) ||
           (line->control && strpbrk(line->control, "123456789"));
}

const char *pam_block_remove(struct pool *pool, const char *text)
{
    struct pam_lines rest = pam_parse(pool, text);
    struct text out = {.pool = pool};
    size_t added_newline = 0; /* the length of the output up to and with it */

    while (rest.n) {
        struct pam_lines block = find_block(rest);
        size_t before = block.n ? (size_t)(block.at - rest.at) : rest.n;

        EACH (line, rest.at, before)
            text_add(&out, "%s", line->text);
        if (block.n && is_marker(&block.at[block.n - 1], NEWLINE_ADDED))
            added_newline = out.length;
        EACH (line, block.at, block.n)
            if (!goes_with_block(line))
                text_add(&out, "%s", line->text);
        rest = (struct pam_lines){rest.at + before + block.n, rest.n - before - block.n};
    }
    return pool_strndup(pool, text_get(&out),
                        out.length - (added_newline && added_newline == out.length));
}

void pam_block_groups(struct pool *pool, const char *text, struct strv *groups)
{
    struct pam_lines block = find_block(pam_parse(pool, text));

    EACH (line, block.at, block.n) {
        const struct strv *words = &line->arguments;
        if (pam_line_calls(line, "pam_succeed_if.so") && after_prefix(line->control, "success=") &&
            goes_with_block(line) && words->n == 4 && streq(words->at[2], "ingroup")) {
            struct strv named = {0};
            strv_split(pool, words->at[3], ":", &named);
            EACH_STRING (group, named)
                strv_add_new(pool, groups, *group);
        }
    }
}

const char *pam_disarm(struct pool *pool, const char *text)
{
    struct pam_lines lines = pam_parse(pool, text);
    struct text out = {.pool = pool};

    EACH (line, lines.at, lines.n) {
        if (pam_line_calls(line, PAM_MODULE))
            text_add(&out, "%s [default=ignore] pam_permit.so # was " PAM_MODULE "%s%s\n",
                     word_index(types, line->type) < 0 ? "session" : line->type,
                     line->arguments.n ? " " : "", strv_join(pool, &line->arguments, " "));
        else
            text_add(&out, "%s", line->text);
    }
    return text_get(&out);
}

const char *pam_wrapper_for(struct pool *pool, const char *path)
{
    struct text out = {.pool = pool};

    text_add(&out, "# Written by gres setup, to add to the distribution's file.\n");
    for (const char *const *type = types; *type; type++)
        text_add(&out, "%s include %s\n", *type, path);
    return text_get(&out);
}
