#include "launcher/cli/shell_scan.h"

#define C_QUOTE '$' /* as in $'it\'s' */

static char innermost(const struct shell_scan *scan)
{
    return (char)(scan->depth ? scan->open[scan->depth - 1] : '\0');
}

static void enter(struct shell_scan *scan, char kind)
{
    if (scan->depth == sizeof(scan->open))
        scan->is_lost = true;
    else
        scan->open[scan->depth++] = kind;
}

static bool closes(char kind, char c)
{
    return c == (kind == '(' ? ')' : kind == '{' ? '}' : kind == C_QUOTE ? '\'' : kind);
}

/* What a word processor or a web page puts in the place of the shell's own characters. */
static int check_lookalike(const char *text, bool in_word, struct error *error)
{
    static const struct {
        const char *bytes, *name;
        bool only_first; /* in its word */
    } lookalikes[] = {
        {"\u00a0", "a no-break space", false},   {"\u202f", "a no-break space", false},
        {"\u3000", "a wide space", false},       {"\u2009", "a thin space", false},
        {"\u200b", "a zero-width space", false}, {"\ufeff", "a byte-order mark", false},
        {"\u201c", "a curly quote", false},      {"\u201d", "a curly quote", false},
        {"\u201e", "a curly quote", false},      {"\u2018", "a curly quote", false},
        {"\u2019", "a curly quote", false},      {"\u2013", "a typographic dash", true},
        {"\u2014", "a typographic dash", true},  {"\u2212", "a typographic dash", true},
    };

    EACH (each, lookalikes, ARRAY_SIZE(lookalikes))
        if (after_prefix(text, each->bytes) && !(each->only_first && in_word))
            return fail(error, EILSEQ,
                        "the line has %s at '%.24s', which a shell takes for a letter; retype it "
                        "in plain ASCII, or if it is meant, put it in plain quotes",
                        each->name, text);
    return 0;
}

/* Enters what the text opens, if anything. Returns how many bytes that took, at least one. */
static size_t take_opening(struct shell_scan *scan, const char *text)
{
    char kind = innermost(scan);
    bool in_double = kind == '"' || (kind == '{' && memchr(scan->open, '"', scan->depth));

    if (kind == '\'' || kind == C_QUOTE || kind == '`')
        return 1;
    if (after_prefix(text, "$$"))
        return 2;
    if (*text == '$' && (text[1] == '(' || text[1] == '{' || (text[1] == '\'' && !in_double))) {
        enter(scan, (char)(text[1] == '\'' ? C_QUOTE : text[1]));
        return 2;
    }
    if (*text == '"' || *text == '`' || (*text == '\'' && !in_double) ||
        (*text == '(' && kind == '('))
        enter(scan, *text);
    /* The brackets of its patterns do not pair. */
    scan->is_lost |= kind == '(' && after_prefix(text, "case ");
    return 1;
}

int shell_scan_line(struct shell_scan *scan, const char *line, struct error *error)
{
    const char *c = line;

    scan->continues = false;
    while (*c) {
        char kind = innermost(scan), first = *c;
        bool is_bare = !kind || kind == '(';

        if (first == '\\' && !c[1]) {
            scan->continues = true;
            break;
        }
        if (is_bare && first == '#' && !scan->in_word)
            break;
        if (is_bare && (first & 0x80) && !scan->is_lost &&
            check_lookalike(c, scan->in_word, error) < 0)
            return -EILSEQ;
        if (first == '\\' && kind != '\'') {
            c += 2;
        } else if (closes(kind, first)) {
            scan->depth--;
            c++;
        } else {
            c += take_opening(scan, c);
        }
        scan->in_word = !is_bare || !strchr(" \t;&|", first);
        if (is_bare && first != ' ' && first != '\t')
            scan->last = first;
    }
    scan->length = (size_t)(c - line);
    return 0;
}

bool shell_scan_is_literal(const struct shell_scan *scan)
{
    return innermost(scan) == '\'' || innermost(scan) == C_QUOTE;
}

static int check_start(const char *command, struct error *error)
{
    static const char *const middles[] = {"do", "done", "then", "elif", "else", "fi", "esac", "}"};
    size_t length = strcspn(command, " \t;");

    if (*command == '-' || *command == '|' || after_prefix(command, "&&"))
        return fail(error, EINVAL,
                    "a command cannot start with '%.*s'; to go on from the line before, end that "
                    "line with a backslash",
                    (int)min_of((int64_t)length, 24), command);
    EACH (word, middles, ARRAY_SIZE(middles))
        if (strlen(*word) == length && after_prefix(command, *word))
            return fail(error, EINVAL,
                        "a command cannot start with '%s', and each line is a run of its own; put "
                        "the whole command on one line, or submit a script without --file",
                        *word);
    return 0;
}

int shell_scan_finish(const struct shell_scan *scan, const char *command, struct error *error)
{
    char kind = innermost(scan);

    if (scan->is_lost)
        return check_start(command, error);
    if (kind)
        return fail(error, EINVAL,
                    "a %s%c is not closed; close it, or end the line with a backslash to go on",
                    kind == '(' || kind == '{' ? "$" : "quote ", kind == C_QUOTE ? '\'' : kind);
    if (scan->last == '|' || scan->last == '&')
        return fail(error, EINVAL,
                    "the command ends in %c, and its run would end at once; take that away, or "
                    "end the line with a backslash to go on",
                    scan->last);
    return check_start(command, error);
}
