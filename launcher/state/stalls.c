#include "launcher/state/stalls.h"

#include <inttypes.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static const struct field stall_fields[] = {FIELD("Reason", struct stall_note, reason)};
const struct row_type stall_row = RECORD_TYPE("Stall", 1, struct stall_note, stall_fields);

static int compare_stalls(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    int order = compare_numbers(a->uid, b->uid);

    order = order ? order : compare_numbers(a->site, b->site);
    return order ? order : compare_numbers(a->number, b->number);
}

struct stalls stalls_list(const struct store *store)
{
    struct strv names = names_in(store->pool, "%s/stalls", store->directory);
    struct stalls stalls = {0};
    int64_t uid, site, number;

    EACH_STRING (name, names) {
        const char *cursor = *name;
        if (scan_number(&cursor, &uid) && *cursor++ == '.' && scan_number(&cursor, &site) &&
            parse_number(after_prefix(cursor, "."), INT64_MAX, &number))
            *PUSH(store->pool, stalls.at, stalls.n) =
                (struct stall){(uid_t)uid, (uint32_t)site, number};
    }
    if (stalls.n)
        qsort(stalls.at, stalls.n, sizeof(*stalls.at), compare_stalls);
    return stalls;
}

const char *stall_path(const struct store *store, const struct stall *stall)
{
    return pool_printf(store->pool, "%s/stalls/%u.%u.%" PRId64, store->directory, stall->uid,
                       stall->site, stall->number);
}

struct stall stall_for(const struct waiter *waiter, bool whole_site)
{
    return whole_site && waiter->site ? (struct stall){waiter->uid, waiter->site, 0}
                                      : (struct stall){waiter->uid, 0, waiter->number};
}

const struct stall *stalls_find(const struct stalls *stalls, const struct waiter *waiter)
{
    const struct stall keys[] = {{.uid = STALL_OF_EVERYONE},
                                 {.uid = waiter->uid},
                                 {waiter->uid, waiter->site, 0},
                                 {waiter->uid, 0, waiter->number}};
    const struct stall *found = NULL;

    for (size_t i = 0; !found && stalls->n && !waiter->asker.pid && i < ARRAY_SIZE(keys); i++)
        found = bsearch(&keys[i], stalls->at, stalls->n, sizeof(*stalls->at), compare_stalls);
    return found;
}

const char *stall_reason(const struct store *store, const struct stall *stall)
{
    struct stall_note note;

    if (row_load(store->pool, stall_path(store, stall), &stall_row, &note, &(struct error){0}) >=
            0 &&
        note.reason)
        return note.reason;
    return NOT_STARTED;
}

bool stalls_explain(const struct store *store, const struct stalls *stalls, struct ticket *ticket)
{
    struct waiter waiter = waiter_of(ticket);
    const struct stall *stall = stalls_find(stalls, &waiter);

    if (!stall)
        return false;
    ticket->waits_for = pool_printf(store->pool, "a fault to pass: %s", stall_reason(store, stall));
    ticket->estimate = 0;
    return true;
}
