#include "launcher/state/gpu_hours.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static const struct field report_fields[] = {
    FIELD("Since", struct report, since),
    FIELD("Until", struct report, until),
    FIELD("JournalStart", struct report, journal_start),
    FIELD("Unknown", struct report, unknown),
};

static const struct field total_fields[] = {
    FIELD("User", struct total, user),           FIELD("Type", struct total, type),
    FIELD("Grants", struct total, grants),       FIELD("Milliseconds", struct total, milliseconds),
    FIELD("Estimated", struct total, estimated),
};

static const struct row_type report_row = ROW_TYPE("Report", struct report, report_fields);
static const struct row_type total_row = ROW_TYPE("Total", struct total, total_fields);

void report_write(struct text *body, const struct report *report)
{
    row_write(body, &report_row, report);
    rows_write(body, &total_row, report->totals, report->n_totals);
}

int report_read(const struct record *record, struct report *ret, struct error *error)
{
    int r = record_get(record, &report_row, ret, error);
    return r < 0 ? r : record_list(record, &total_row, &ret->totals, &ret->n_totals, error);
}

static struct total *total_of(struct pool *pool, struct report *report, const char *user,
                              const char *type)
{
    /* From the end: the sightings come sorted by user. */
    for (size_t i = report->n_totals; i-- > 0;)
        if (streq(report->totals[i].user, user) && streq(report->totals[i].type, type))
            return &report->totals[i];

    struct total *total = PUSH(pool, report->totals, report->n_totals);
    *total = (struct total){.user = user, .type = pool_strdup(pool, type)};
    return total;
}

/* Reads TYPE:HELD/CAPACITY. Returns the type, or NULL. */
static const char *parse_share(struct pool *pool, const char *item, double *ret)
{
    const char *colon = strrchr(item, ':'), *cursor = colon ? colon + 1 : "";
    int64_t held, capacity;

    if (!scan_number(&cursor, &held) ||
        !parse_number(after_prefix(cursor, "/"), INT64_MAX, &capacity) || !capacity ||
        held > capacity)
        return NULL;
    *ret = (double)held / (double)capacity;
    return pool_strndup(pool, item, (size_t)(colon - item));
}

static void add_span(struct pool *pool, struct report *report, const struct sighting *sighting,
                     int64_t end)
{
    FATAL_POOL(scratch);
    int64_t seconds = min_of(end, report->until) - max_of(sighting->start, report->since);
    struct strv items = split(&scratch, sighting->usage, ","), types = {0};
    double share;

    EACH_STRING (item, items) {
        const char *type = parse_share(&scratch, *item, &share);
        if (!type)
            continue;
        struct total *total = total_of(pool, report, sighting->user, type);
        int64_t milliseconds = (int64_t)((double)seconds * share * 1000 + 0.5);
        total->milliseconds += milliseconds;
        total->estimated += sighting->kind == SEEN_GRANTED ? milliseconds : 0;
        total->grants += !strv_has(&types, type);
        strv_add(&scratch, &types, type);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    int order = strverscmp(a->user, b->user);

    return order ? order : strverscmp(a->type, b->type);
}

void report_sum(struct pool *pool, struct sighting *sightings, size_t count, struct report *report)
{
    struct spans spans = spans_of(pool, sightings, count);

    EACH (span, spans.at, spans.n) {
        if (!span_is_in(span, report->since, report->until))
            continue;
        if (span->end)
            add_span(pool, report, span->last, span->end);
        else if (*span->last->usage)
            report->unknown++;
    }
    if (report->n_totals)
        qsort(report->totals, report->n_totals, sizeof(*report->totals), compare_totals);
}
