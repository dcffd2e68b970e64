#include "launcher/state/history.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

const char *const history_state_names[] = {"live", "ended", "rebooted", "unknown", NULL};

static const struct field history_fields[] = {
    FIELD("Since", struct history, since),
    FIELD("Until", struct history, until),
    FIELD("JournalStart", struct history, journal_start),
    FIELD("LeftOut", struct history, left_out),
};

static const struct field entry_fields[] = {
    FIELD("Id", struct history_entry, id),
    FIELD("Name", struct history_entry, name),
    FIELD("User", struct history_entry, user),
    FIELD("Uid", struct history_entry, uid),
    FIELD("Gres", struct history_entry, gres),
    FIELD("Gpus", struct history_entry, gpus),
    FIELD("Start", struct history_entry, start),
    FIELD("Until", struct history_entry, end),
    CHOICE("State", struct history_entry, state, history_state_names),
    FIELD("Reason", struct history_entry, reason),
    FIELD("Status", struct history_entry, status),
};

static const struct row_type history_row = ROW_TYPE("History", struct history, history_fields);
static const struct row_type entry_row = ROW_TYPE("Entry", struct history_entry, entry_fields);

/* The indexes in a GRES_LIST, such as "gpu 2 (tesla), 3 shard of gpu 0 (a100)". */
static struct idset gpus_in(const char *list)
{
    FATAL_POOL(scratch);
    struct strv items = split(&scratch, list, ",");
    struct idset gpus = {0};
    int64_t index;

    EACH_STRING (item, items) {
        struct strv words = split(&scratch, *item, " ");
        size_t at = words.n > 2 && streq(words.at[2], "of") ? 3 : 0;
        if (words.n > at + 1 && streq(words.at[at], "gpu") &&
            parse_number(words.at[at + 1], INT32_MAX, &index))
            idset_add(&gpus, (int)index);
    }
    return gpus;
}

static struct history_entry entry_of(const struct span *span)
{
    const struct sighting *last = span->last;
    enum history_state state = last->kind == SEEN_LIVE    ? HISTORY_LIVE
                               : last->kind == SEEN_ENDED ? HISTORY_ENDED
                               : span->end                ? HISTORY_REBOOTED
                                                          : HISTORY_UNKNOWN;
    const char *reasons[] = {[HISTORY_ENDED] = last->reason,
                             [HISTORY_REBOOTED] = "the node went down",
                             [HISTORY_UNKNOWN] = "the journal does not have its end"};

    return (struct history_entry){.id = last->id,
                                  .name = or_else(last->name, last->id),
                                  .user = last->user,
                                  .uid = last->uid,
                                  .gres = last->list,
                                  .gpus = gpus_in(last->list),
                                  .start = last->start,
                                  .end = state == HISTORY_LIVE ? 0 : span->end,
                                  .state = state,
                                  .reason = reasons[state],
                                  .status = last->status};
}

static int compare_spans(const void *left, const void *right)
{
    const struct sighting *a = ((const struct span *)left)->last,
                          *b = ((const struct span *)right)->last;

    return a->start == b->start ? strverscmp(a->id, b->id) : a->start < b->start ? -1 : 1;
}

static bool is_selected(const struct span *span, const char *user, const struct idset *gpus)
{
    struct idset held = idset_empty(gpus) ? *gpus : gpus_in(span->last->list);

    return (!user || streq(span->last->user, user)) &&
           (idset_empty(gpus) || idset_overlap(&held, gpus));
}

void history_select(struct pool *pool, struct spans spans, const char *user,
                    const struct idset *gpus, struct history *history)
{
    struct spans selected = {0};

    EACH (span, spans.at, spans.n)
        if (span_is_in(span, history->since, history->until) && is_selected(span, user, gpus))
            *PUSH(pool, selected.at, selected.n) = *span;
    if (selected.n)
        qsort(selected.at, selected.n, sizeof(*selected.at), compare_spans);
    history->left_out = (int)max_of((int64_t)selected.n - HISTORY_LIMIT, 0);
    for (size_t i = history->left_out; i < selected.n; i++)
        *PUSH(pool, history->entries, history->n_entries) = entry_of(&selected.at[i]);
}

void history_write(struct text *body, const struct history *history)
{
    row_write(body, &history_row, history);
    rows_write(body, &entry_row, history->entries, history->n_entries);
}

int history_read(const struct record *record, struct history *ret, struct error *error)
{
    int r = record_get(record, &history_row, ret, error);
    return r < 0 ? r : record_list(record, &entry_row, &ret->entries, &ret->n_entries, error);
}
