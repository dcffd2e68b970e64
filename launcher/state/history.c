#include "launcher/state/history.h"

#include <stdlib.h>

#include "launcher/common/rows.h"
#include "launcher/state/runs.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/grant/journal.h"

const char *const history_state_names[] = {"live", "ended", "rebooted", "unknown", NULL};

static const struct field history_fields[] = {
    FIELD("Since", struct history, since),
    FIELD("Until", struct history, until),
    FIELD("JournalStart", struct history, begins),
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
    FIELD("Command", struct history_entry, command),
};

static const struct row_type history_row = ROW_TYPE("History", struct history, history_fields);
static const struct row_type entry_row = ROW_TYPE("Entry", struct history_entry, entry_fields);

struct idset history_gpus(const char *list)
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

struct history_entry history_entry_of(struct pool *pool, const struct grant *grant, int64_t end)
{
    return (struct history_entry){
        .id = grant->id,
        .name = grant_name(grant),
        .user = grant->user,
        .uid = grant->uid,
        .gres = lease_describe_gres(pool, grant),
        .usage = journal_gpu_usage(pool, grant),
        .yields = grant->yields,
        .has_load = grant->use.load_seconds,
        .load = use_mean_load(&grant->use),
        .start = grant->start,
        .end = end ? max_of(end, grant->start) : 0,
        .state = end ? HISTORY_ENDED : HISTORY_LIVE,
        .reason = end ? grant->reason : NULL,
        .status = end && grant->has_status ? pool_printf(pool, "%d", grant->status) : NULL};
}

bool grant_has_history(const struct grant *grant)
{
    if (KIND(grant)->supervised)
        return !lease_is_preparing(grant);
    return grant->start && !(KIND(grant)->is_lease && grant->cause == END_NOT_BEGUN);
}

bool history_entry_went_wrong(const struct history_entry *entry)
{
    return run_went_wrong(&(struct run){.start = entry->start,
                                        .end = entry->end,
                                        .has_status = entry->status,
                                        .status = (int)strtol(or_else(entry->status, ""), NULL, 10),
                                        .reason = entry->reason});
}

const char *shortened(struct pool *pool, const char *text, size_t limit)
{
    int length = (int)(limit - strlen("..."));

    if (!text || strlen(text) <= limit)
        return text;
    /* Whole characters go: UTF-8 continues one with the bytes 10xxxxxx. */
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return pool_printf(pool, "%.*s...", length, text);
}

bool history_entry_is_in(const struct history_entry *entry, int64_t since, int64_t until,
                         int64_t now)
{
    int64_t end = entry->state == HISTORY_LIVE ? now : entry->end;
    int64_t seconds = min_of(end, until) - max_of(entry->start, since);

    if (!end)
        return entry->start >= since && entry->start < until;
    return seconds > 0 || (!seconds && end == entry->start);
}

static int compare_entries(const void *left, const void *right)
{
    const struct history_entry *a = left, *b = right;

    return a->start == b->start ? strverscmp(a->id, b->id) : a->start < b->start ? -1 : 1;
}

void history_trim(struct history *history)
{
    size_t surplus = (size_t)max_of((int64_t)history->n_entries - HISTORY_LIMIT, 0);

    if (!history->n_entries)
        return;
    qsort(history->entries, history->n_entries, sizeof(*history->entries), compare_entries);
    history->entries += surplus;
    history->n_entries -= surplus;
    history->left_out += (int)surplus;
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
