#include "launcher/leases/round.h"

#include "launcher/allocate/allocate.h"
#include "launcher/fence/granting.h"
#include "launcher/holders/share_use.h"
#include "launcher/holders/strays.h"
#include "launcher/leases/forecast.h"
#include "launcher/leases/settle_bookings.h"
#include "launcher/leases/wait_cause.h"
#include "launcher/records/keep_calendar.h"

void round_make_timetable(struct round *round)
{
    const bool *shunned = round->timetable.shunned;

    round->timetable =
        timetable_of(round->view, round->records, &round->calendar, round->outages, time(NULL));
    round->timetable.shunned = shunned;
}

int round_open(struct view *view, struct all_records *records, struct round *ret)
{
    struct ledger *lasting = pool_alloc(view->pool, 1, sizeof(*lasting));
    struct error problem;

    *ret = (struct round){.view = view,
                          .records = records,
                          .ledger = ledger_of_records(view, records),
                          .empty = ledger_new(view->pool, &view->inventory)};
    *lasting = ledger_new(view->pool, &view->inventory);
    ret->empty.kept = ret->ledger.kept;
    ret->empty.lasting = ret->ledger.lasting = lasting;
    ret->firm = ledger_copy(view->pool, &ret->empty);
    EACH_GRANT (grant, records) {
        if (lease_is_endless(grant) && grant_shares_a_gpu(grant))
            ledger_book(lasting, grant);
        if (!grant->yields)
            ledger_book(&ret->firm, grant);
    }

    if (calendar_load(view, &ret->calendar, &problem) < 0)
        ret->calendar_problem = pool_strdup(view->pool, problem.text);
    bool has_shrunk = bookings_drop_past(view, records, &ret->calendar);
    if (ret->calendar.n_bookings)
        round_find_outages(ret);
    round_make_timetable(ret);
    return bookings_settle(view, &ret->timetable, &ret->calendar, ret->outages) || has_shrunk
               ? calendar_save(view, &ret->calendar)
               : 0;
}

void round_find_outages(struct round *round)
{
    if (round->outages)
        return;
    round->outages = outages_find(round->view);
    ledger_close_outages(&round->ledger, round->outages);
    ledger_close_outages(&round->firm, round->outages);
    ledger_close_outages(&round->empty, round->outages);
}

/* The search reads many processes, so it waits for the first request that needs it. */
static void find_strays(struct round *round, const struct demand *demand)
{
    struct view *view = round->view;

    if (round->scanned || !demand_wants_a_device(&view->inventory.gres, demand))
        return;
    round->strays = strays_find(view, round->records, &view->drivers);
    round->scanned = true;

    struct ledger used = ledger_new(view->pool, &view->inventory);
    ledger_close_strays(&used, &round->strays, OTHER_USERS);
    round->timetable.shunned = used.closed;
}

/* A share is a promise, so it is made only of memory that is really free. */
static void find_unbooked(struct round *round, const struct demand *demand)
{
    const struct gres_list *list = &round->view->inventory.gres;

    if (round->unbooked || !demand->gpu_share)
        return;
    struct node_accounts all = shares_measure(round->view, round->records);
    round->unbooked = pool_alloc(round->view->pool, list->n, sizeof(*round->unbooked));
    EACH (accounts, all.at, all.n) {
        ptrdiff_t i = accounts->gpu - list->at;
        round->unbooked[i] = accounts_unbooked(accounts);
        round->ledger.room[i] -= round->unbooked[i];
        round->firm.room[i] -= round->unbooked[i];
        /* What a lease has too much goes with that lease. */
        round->empty.room[i] -= accounts_foreign(accounts);
    }
}

void round_survey(struct round *round, const struct demand *demand)
{
    find_strays(round, demand);
    find_unbooked(round, demand);
}

struct ledger round_ledger_for(const struct round *round, const struct ledger *base, uid_t uid)
{
    const struct gres_list *list = &base->inventory->gres;
    struct ledger ledger = ledger_copy(round->view->pool, base);

    for (size_t i = 0; i < list->n; i++)
        ledger.closed[i] |= round->strays.cut_off && list->at[i].files.n;
    ledger_close_strays(&ledger, &round->strays, uid);
    return ledger;
}

const char *round_wait_cause(const struct round *round, const struct ticket *ticket,
                             const struct demand *demand, enum shortage shortage)
{
    struct obstacles obstacles = {&round->view->inventory, round->records, &round->strays,
                                  round->unbooked};

    return wait_cause(round->view->pool, &obstacles, ticket, demand, shortage);
}

int round_adopt(struct round *round, const struct timetable *plan)
{
    bool has_moved = timetable_note_seats(&round->timetable, plan);

    round->timetable = *plan;
    return has_moved ? calendar_save(round->view, &round->calendar) : 0;
}

int round_save_calendar(struct round *round)
{
    round_make_timetable(round);
    return calendar_save(round->view, &round->calendar);
}

void round_set_aside(struct round *round, const struct grant *lease)
{
    ledger_book(&round->ledger, lease);
    if (!lease->yields)
        ledger_book(&round->firm, lease);
}

int round_grant(struct round *round, struct grant *lease, const struct allocation *allocation)
{
    struct view *view = round->view;

    allocation_fill(view->pool, &view->inventory, allocation, lease);
    lease_settle_shares(lease, view_keeps_shares(view));
    int r = granting_add(view, round->records, lease);
    if (r >= 0)
        round_set_aside(round, lease);
    return r;
}

void round_wake_at(struct round *round, int64_t date)
{
    if (date > round->timetable.now)
        round->wake_date = lower_limit(round->wake_date, date);
}
