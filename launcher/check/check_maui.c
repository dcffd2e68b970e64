/* The GRES that maui.cfg gives a node, read as Maui reads them. */
#include <inttypes.h>
#include <stdlib.h>

#include "launcher/check/checks.h"
#include "launcher/scheduler/peers.h"
#include "launcher/show/export.h"
#include "launcher/util/fatal_pool.h"

#define DEFAULT_COUNT 9999

struct entry {
    const char *name;
    int64_t count;
    struct place place;
};

struct reader {
    struct findings *findings;
    const struct inventory *inventory;
    struct entry *entries; /* this node's */
    size_t n_entries;
    struct strv names; /* every node's: Maui has one table for all */
};

static struct entry *find_entry(const struct reader *reader, const char *name)
{
    EACH (entry, reader->entries, reader->n_entries)
        if (strcaseeq(entry->name, name))
            return entry;
    return NULL;
}

static void count_name(struct reader *reader, const char *name, struct place place)
{
    if (reader->names.n > MAUI_NAMES_LIMIT || strv_has(&reader->names, name))
        return;
    strv_add(reader->findings->pool, &reader->names, name);
    if (reader->names.n <= MAUI_NAMES_LIMIT)
        return;
    finding_add(
        reader->findings, SEVERITY_ERROR, "maui-names", place,
        "%.60s is one name too many: Maui has room for %d, and miscounts its nodes' CPUs with more",
        name, MAUI_NAMES_LIMIT);
    finding_fix(reader->findings, "keep the names that jobs ask for");
}

static void read_item(struct reader *reader, const char *item, bool ours, struct place place)
{
    struct findings *findings = reader->findings;
    const char *name = pool_strndup(findings->pool, item, strcspn(item, ":")),
               *digits = strchr(item, ':');
    char *end = NULL;
    /* Base 0, as in Maui: 010 is 8. */
    int64_t count = digits ? strtoll(digits + 1, &end, 0) : DEFAULT_COUNT;

    count_name(reader, name, place);
    if (!ours)
        return;
    if (!*name || (end && (*end || end == digits + 1)) || count < 0) {
        finding_add(findings, SEVERITY_ERROR, "maui-syntax", place, "'%.60s' is not NAME:COUNT",
                    item);
        finding_fix(findings, "write it as in GRES=gpu:2; Maui knows no types");
        return;
    }

    struct entry *entry = find_entry(reader, name);
    if (!entry && reader->n_entries < WANTS_LIMIT)
        entry = PUSH(findings->pool, reader->entries, reader->n_entries);
    if (entry)
        *entry = (struct entry){name, count, place};
}

static void read_attribute(struct reader *reader, const char *node, const char *word,
                           struct place place)
{
    struct findings *findings = reader->findings;
    const char *key = pool_strndup(findings->pool, word, strcspn(word, "=")),
               *equals = strchr(word, '=');
    bool is_list = strcaseeq(key, "RESOURCES"), ours = is_same_host(node, reader->inventory->node);

    if (!is_list && !strcaseeq(key, "GRES"))
        return;
    struct strv items = split(findings->pool, equals ? equals + 1 : NULL, ",");
    if (strcaseeq(node, "DEFAULT")) {
        finding_add(findings, SEVERITY_WARNING, "maui-default", place,
                    "Maui gives the GRES of NODECFG[DEFAULT] to no node");
        finding_fix(findings, "give each node a line of its own");
        return;
    }
    if (!items.n) {
        finding_add(findings, ours ? SEVERITY_ERROR : SEVERITY_WARNING, "maui-syntax", place,
                    "%s has no value", key);
        finding_fix(findings, "write it without blanks, as in GRES=gpu:2");
    }
    if (!is_list && items.n > 1) {
        finding_add(findings, SEVERITY_WARNING, "maui-comma", place,
                    "Maui reads only the first item of %.200s, and loses %.200s", word,
                    strv_join(findings->pool, &(struct strv){items.at + 1, items.n - 1}, ","));
        finding_fix(findings, "write GRES=%.400s", strv_join(findings->pool, &items, " GRES="));
        items.n = 1;
    }
    EACH_STRING (item, items)
        read_item(reader, *item, ours, place);
}

static void read_line(struct reader *reader, const struct line *line)
{
    struct pool *pool = reader->findings->pool;
    const char *text = line->text + strspn(line->text, " \t"), *close = strchr(text, ']');

    if (strncasecmp(text, "NODECFG[", strlen("NODECFG[")) != 0)
        return;
    if (!close) {
        finding_add(reader->findings, SEVERITY_ERROR, "maui-syntax", line->place,
                    "NODECFG[ has no ]");
        finding_fix(reader->findings, "write it as in NODECFG[%s] GRES=gpu:2",
                    reader->inventory->node);
        return;
    }
    text += strlen("NODECFG[");
    const char *node = pool_strndup(pool, text, (size_t)(close - text));
    struct strv words = split(pool, close + 1, " \t");
    EACH_STRING (word, words)
        read_attribute(reader, node, *word, line->place);
}

static void compare(struct reader *reader, const char *path)
{
    struct findings *findings = reader->findings;
    const char *node = reader->inventory->node;
    struct wants totals = inventory_totals(findings->pool, reader->inventory);

    EACH (total, totals.at, totals.n) {
        struct entry *entry = find_entry(reader, total->name);
        if (!entry) {
            /* With the table full, something has to stay out. */
            bool could = reader->names.n < MAUI_NAMES_LIMIT || strcaseeq(total->name, "gpu");
            finding_add(findings, could ? SEVERITY_WARNING : SEVERITY_NOTE, "maui-missing",
                        (struct place){path, 0},
                        "Maui knows of no %s on %s, so it does not count them for jobs",
                        total->name, node);
            finding_fix(findings, "add NODECFG[%s] GRES=%s:%" PRId64, node, total->name,
                        total->count);
        } else if (entry->count != total->count) {
            bool over = entry->count > total->count;
            finding_add(findings, over ? SEVERITY_ERROR : SEVERITY_WARNING, "maui-count",
                        entry->place,
                        "Maui counts %" PRId64 " %s on %s, which has %" PRId64 ", so %s",
                        entry->count, total->name, node, total->count,
                        over ? "it starts jobs that find none free" : "some stay unused");
            finding_fix(findings, "write GRES=%s:%" PRId64, total->name, total->count);
        }
    }
    EACH (entry, reader->entries, reader->n_entries) {
        if (totals_find(&totals, entry->name))
            continue;
        finding_add(findings, SEVERITY_WARNING, "maui-unknown", entry->place,
                    "%s has no GRES named %.60s, so jobs that ask for it get nothing here", node,
                    entry->name);
        finding_fix(findings, "add it to " LOCAL_GRES_CONF ", or take it out of this line");
    }
}

void check_maui(struct findings *findings, const struct inventory *inventory,
                const struct file *file)
{
    struct reader reader = {.findings = findings, .inventory = inventory};
    struct error error;
    struct lexer lexer;
    struct line line;

    int r = lexer_start(findings->pool, file, &lexer, &error);
    while (r >= 0 && (r = lexer_next(&lexer, &line, &error)) > 0)
        read_line(&reader, &line);
    if (r < 0)
        finding_from_text(findings, SEVERITY_ERROR, "maui-syntax", error.text, "correct the file");
    else
        compare(&reader, file->path);
}
