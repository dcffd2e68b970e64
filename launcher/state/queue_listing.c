/* tickets_load(), of turns.h */
#include <stdlib.h>

#include "launcher/state/aside.h"
#include "launcher/state/stalls.h"
#include "launcher/state/turns.h"
#include "launcher/util/fatal_pool.h"

struct listing {
    const struct view *view;
    struct all_records *records;
    struct ticket *loaded; /* by number */
    size_t n_loaded;
    struct stalls stalls;
};

static int compare_with_ticket(const void *number, const void *ticket)
{
    return compare_numbers(*(const int64_t *)number,
                           lease_number(((const struct ticket *)ticket)->id));
}

static struct ticket *list_next(struct listing *listing, const struct waiter *waiter)
{
    struct all_records *records = listing->records;
    struct ticket *ticket = PUSH(listing->view->pool, records->tickets, records->n_tickets);
    const struct ticket *found = bsearch(&waiter->number, listing->loaded, listing->n_loaded,
                                         sizeof(*found), compare_with_ticket);

    *ticket = found ? *found : *listing->loaded;
    ticket->place = (int)records->n_tickets;
    return ticket;
}

/* The queue does not weigh each of many runs for the same GRES. */
static void name_one_ahead(const struct listing *listing, const struct waiters *line, size_t place,
                           struct ticket *ticket)
{
    struct pool *pool = listing->view->pool;

    for (size_t before = place; before-- > 0;) {
        if (!waiters_are_alike(&line->at[before], &line->at[place], ticket->waits_for) ||
            stalls_find(&listing->stalls, &line->at[before]))
            continue;
        ticket->waits_for =
            pool_printf(pool, "its turn, after %s", lease_id(pool, line->at[before].number));
        ticket->estimate = ticket->fits_until = 0;
        return;
    }
}

int tickets_load(const struct view *view, struct all_records *records, struct error *error)
{
    struct listing listing = {view, records, .stalls = stalls_list(&view->store)};
    struct waiters line = {0};
    struct strv ids = {0};
    struct ticket loaded;

    int r = directory_list(view->pool, state_path(view, "queue"), &ids, error);
    EACH_STRING (id, ids) {
        if (!lease_number(*id) || ticket_load(&view->store, *id, &loaded, error) < 0 ||
            loaded.refusal || all_records_find(records, *id))
            continue;
        *PUSH(view->pool, listing.loaded, listing.n_loaded) = loaded;
        *PUSH(view->pool, line.at, line.n) = waiter_of(&loaded);
    }
    if (!listing.loaded)
        return r == -ENOENT ? 0 : r;

    struct waiters aside = waiters_set_aside(view->pool, records, &line);
    (void)turns_order(view, records, &line);
    for (size_t i = 0; i < line.n; i++) {
        struct ticket *ticket = list_next(&listing, &line.at[i]);
        if (!stalls_explain(&view->store, &listing.stalls, ticket))
            name_one_ahead(&listing, &line, i, ticket);
    }
    EACH (waiter, aside.at, aside.n) {
        struct ticket *ticket = list_next(&listing, waiter);
        ticket->estimate = ticket->fits_until = 0;
        if (waiter->is_barred || !stalls_explain(&view->store, &listing.stalls, ticket))
            ticket->waits_for = aside_cause(view->pool, ticket, waiter->is_barred);
    }
    return r;
}
