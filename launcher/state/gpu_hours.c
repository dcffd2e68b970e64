#include "launcher/state/gpu_hours.h"

#include <stdlib.h>

#include "launcher/common/rows.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static const struct field report_fields[] = {
    FIELD("Since", struct report, since),
    FIELD("Until", struct report, until),
    FIELD("JournalStart", struct report, begins),
    FIELD("Unknown", struct report, unknown),
};

static const struct field total_fields[] = {
    FIELD("User", struct total, user),           FIELD("Type", struct total, type),
    FIELD("Grants", struct total, grants),       FIELD("Milliseconds", struct total, milliseconds),
    FIELD("Estimated", struct total, estimated), FIELD("Yielding", struct total, yielding),
    FIELD("Measured", struct total, measured),   FIELD("Used", struct total, used),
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

struct total *report_row_of(struct pool *pool, struct report *report, const char *user,
                            const char *type)
{
    EACH (total, report->totals, report->n_totals)
        if (streq(total->user, user) && streq(total->type, type))
            return total;

    struct total *total = PUSH(pool, report->totals, report->n_totals);
    *total = (struct total){.user = user ? pool_strdup(pool, user) : NULL,
                            .type = type ? pool_strdup(pool, type) : NULL};
    return total;
}

void total_add(struct total *sum, const struct total *part)
{
    sum->grants += part->grants;
    sum->milliseconds += part->milliseconds;
    sum->estimated += part->estimated;
    sum->yielding += part->yielding;
    sum->measured += part->measured;
    sum->used += part->used;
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

void report_add(struct pool *pool, struct report *report, const struct history_entry *entry)
{
    FATAL_POOL(scratch);
    int64_t end = entry->state == HISTORY_LIVE ? report->until : entry->end;
    int64_t seconds = min_of(end, report->until) - max_of(entry->start, report->since);
    struct strv items = split(&scratch, entry->usage, ","), types = {0};
    double share;

    report->unknown += !end && items.n;
    EACH (item, items.at, end ? items.n : 0) {
        const char *type = parse_share(&scratch, *item, &share);
        if (!type)
            continue;
        int64_t held = (int64_t)((double)seconds * share * 1000 + 0.5);
        total_add(report_row_of(pool, report, report->sums_users ? NULL : entry->user,
                                report->sums_types ? NULL : type),
                  &(struct total){.grants = report->sums_types ? !types.n : !strv_has(&types, type),
                                  .milliseconds = held,
                                  .estimated = entry->state == HISTORY_REBOOTED ? held : 0,
                                  .yielding = entry->yields ? held : 0,
                                  .measured = entry->has_load ? held : 0,
                                  .used = entry->has_load ? held * entry->load / 100 : 0});
        strv_add(&scratch, &types, type);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    int order = strverscmp(or_else(a->user, ""), or_else(b->user, ""));

    return order ? order : strverscmp(or_else(a->type, ""), or_else(b->type, ""));
}

void report_finish(struct report *report)
{
    if (report->n_totals)
        qsort(report->totals, report->n_totals, sizeof(*report->totals), compare_totals);
}
