#include "launcher/show/agenda_export.h"

#include "launcher/util/fatal_pool.h"

#define LINE_OCTETS 75

static json_t *describe_item(const struct agenda *agenda, const struct item *item)
{
    const struct gres_list *list = &agenda->timetable->idle.inventory->gres;
    json_t *object = json_object(), *gpus = json_array();

    EACH (gres, list->at, list->n)
        if (gres_is_whole_gpu(gres) && item_is_on(agenda, item, (size_t)(gres - list->at)))
            json_push(gpus, json_integer(gres->index));
    json_put(object, "kind", json_text(item_kind_names[item->kind]));
    json_put(object, "id", json_text(item->id));
    json_put(object, "user", json_text(item->user));
    json_put(object, "uid", item->user ? json_integer(item->uid) : json_null());
    json_put(object, "begin", json_integer(item->begin));
    json_put(object, "end", json_amount(item->end));
    json_put(object, "what", json_text(item->what));
    json_put(object, "gpus", gpus);
    json_put(object, "yields", json_boolean(item->yields));
    json_put(object, "note", json_text(item->note));
    json_put(object, "warning", json_text(item->warning));
    return object;
}

json_t *agenda_json(const struct agenda *agenda)
{
    json_t *object = json_object(), *items = json_array(), *gaps = json_array();

    EACH (item, agenda->items, agenda->n_items)
        json_push(items, describe_item(agenda, item));
    EACH (gap, agenda->gaps, agenda->n_gaps) {
        json_t *row = json_object();
        json_put(row, "begin", json_integer(gap->begin));
        json_put(row, "end", json_amount(gap->end));
        json_put(row, "type", json_text(gap->type));
        json_put(row, "count", json_integer(gap->count));
        json_push(gaps, row);
    }
    json_put(object, "node", json_text(agenda->timetable->idle.inventory->node));
    json_put(object, "now", json_integer(agenda->timetable->now));
    json_put(object, "until", json_integer(agenda->until));
    json_put(object, "items", items);
    json_put(object, "gaps", gaps);
    return object;
}

json_t *json_maintenance(const struct maintenance *maintenance)
{
    json_t *object = maintenance->at ? json_object() : json_null();

    if (maintenance->at) {
        json_put(object, "begin", json_integer(maintenance->at));
        json_put(object, "reason", json_text(maintenance->reason));
    }
    return object;
}

/* A long line goes on after a line end and a blank, and never within a character. */
static void add_line(struct text *ics, const char *line)
{
    for (size_t room = LINE_OCTETS; strlen(line) > room; room = LINE_OCTETS - 1) {
        while ((line[room] & 0xc0) == 0x80)
            room--;
        text_add(ics, "%.*s\r\n ", (int)room, line);
        line += room;
    }
    text_add(ics, "%s\r\n", line);
}

static void add_text(struct text *ics, const char *name, const char *value)
{
    struct text line = {.pool = ics->pool};

    if (!value)
        return;
    text_add(&line, "%s:", name);
    for (const char *at = printable_copy(ics->pool, value); *at; at++)
        text_add(&line, strchr("\\;,", *at) ? "\\%c" : "%c", *at);
    add_line(ics, text_get(&line));
}

static void add_time(struct text *ics, const char *name, time_t moment)
{
    struct tm utc = {0};
    char text[32] = "";

    (void)strftime(text, sizeof(text), "%Y%m%dT%H%M%SZ",
                   gmtime_r(&moment, &utc) ? &utc : &(struct tm){0});
    text_add(ics, "%s:%s\r\n", name, text);
}

static void add_event(struct text *ics, const struct agenda *agenda, const struct item *item)
{
    const char *node = agenda->timetable->idle.inventory->node;
    struct pool *pool = ics->pool;

    add_line(ics, "BEGIN:VEVENT");
    /* A booking keeps its id as a lease, so a calendar program sees one event. */
    add_text(ics, "UID", pool_printf(pool, "%s@%s.gres", or_else(item->id, "maintenance"), node));
    add_time(ics, "DTSTAMP", agenda->timetable->now);
    add_time(ics, "DTSTART", item->begin);
    add_time(ics, "DTEND", max_of(item->end ? item->end : agenda->until, item->begin + 1));
    add_text(ics, "SUMMARY",
             pool_printf(pool, "%s%s%s",
                         item->id
                             ? pool_printf(pool, "%s: %s (%s)", item->user, item->what, item->id)
                             : "maintenance",
                         item->end ? "" : ", no end yet",
                         item->warning ? pool_printf(pool, "; it %s", item->warning) : ""));
    add_text(ics, "DESCRIPTION", item->note);
    add_text(ics, "LOCATION", node);
    add_text(ics, "CATEGORIES", item_kind_names[item->kind]);
    add_text(ics, "STATUS", item->warning || item->yields ? "TENTATIVE" : "CONFIRMED");
    add_line(ics, "END:VEVENT");
}

const char *agenda_ics(const struct agenda *agenda)
{
    struct text ics = {.pool = agenda->timetable->pool};

    add_line(&ics, "BEGIN:VCALENDAR");
    add_line(&ics, "VERSION:2.0");
    add_line(&ics, "PRODID:-//pam_gres//gres " VERSION "//EN");
    add_text(&ics, "X-WR-CALNAME", agenda->timetable->idle.inventory->node);
    EACH (item, agenda->items, agenda->n_items)
        add_event(&ics, agenda, item);
    add_line(&ics, "END:VCALENDAR");
    return text_get(&ics);
}
