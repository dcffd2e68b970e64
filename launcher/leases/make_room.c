#include "launcher/leases/make_room.h"

#include "launcher/allocate/allocate.h"
#include "launcher/leases/give_way.h"
#include "launcher/state/terms.h"

#define HAND_OVER_SECONDS 10 /* for the steps of an end, beside the grace */

static void tell_in_time(struct round *round, const struct grant *lease, int64_t date,
                         const char *to)
{
    int64_t lead = yield_lead(lease->signal, lease->signal_lead);
    int64_t stop = date - HAND_OVER_SECONDS - terms_load(round->view, lease->uid).grace;
    int64_t due = stop - lead;

    /* Its own time is up by then. */
    if (lease->end && lease->end <= stop)
        return;
    if (due <= round->timetable.now)
        yielder_tell(round, lease, lead, to);
    round_wake_at(round, due);
}

/* Where a booking could sit if certain runs gave way. */
struct vacancy {
    const struct timetable *timetable;
    size_t position; /* of its seating */
    struct demand demand;
    struct timetable plan;
};

static bool could_be_seated(void *data, const struct ledger *ledger)
{
    struct vacancy *vacancy = data;
    struct pool *pool = vacancy->timetable->pool;
    struct allocation allocation;

    if (allocate(pool, ledger, &vacancy->demand, &allocation) != SHORT_OF_NOTHING)
        return false;
    vacancy->plan = timetable_copy(pool, vacancy->timetable);
    struct seating *seating = &vacancy->plan.seatings[vacancy->position];
    struct seats seats = seats_of_counts(&vacancy->plan, allocation.counts, allocation.gpu_share);
    seating->has_moved = !seats_equal(seating->seats, seats);
    seating->seats = seats;
    /* The search may also move this one, to where other runs would have to give way. */
    return !timetable_seat(&vacancy->plan).booking && seating->seats.at == seats.at;
}

/* Books in the ledger the runs that could not be gone by then. Returns those that could be told. */
static struct yielders keep_slow_yielders(const struct round *round, int64_t date,
                                          struct yielders staying, struct ledger *ledger)
{
    struct yielders quick = {0};

    EACH_GRANT (lease, round->records)
        if (lease->yields && yielder_soonest_gone(round, lease) > date)
            ledger_book(ledger, lease);
    EACH (lease, staying.at, staying.n)
        if (yielder_soonest_gone(round, lease) <= date)
            *PUSH(round->view->pool, quick.at, quick.n) = *lease;
    return quick;
}

/* What the booking's user would find at `date`, but for the runs that yield. */
static struct ledger ledger_at(const struct round *round, const struct booking *booking,
                               int64_t date, bool as_promised)
{
    struct ledger planned = timetable_ledger_at(&round->timetable, date, booking, as_promised);

    return round_ledger_for(round, &planned, booking->uid);
}

static bool seats_are_clear(struct vacancy *vacancy, const struct round *round, int64_t date,
                            const struct ledger *own)
{
    struct ledger ledger = ledger_copy(round->view->pool, own);

    EACH_GRANT (lease, round->records)
        if (yielder_is_staying(lease) ||
            (lease->yields && yielder_soonest_gone(round, lease) > date))
            ledger_book(&ledger, lease);
    return could_be_seated(vacancy, &ledger);
}

static int make_room_for(struct round *round, size_t position)
{
    struct pool *pool = round->view->pool;
    const struct timetable *timetable = &round->timetable;
    struct seating seating = timetable->seatings[position];
    const struct booking *booking = seating.booking;
    int64_t date = max_of(booking->begin, timetable->now);
    struct vacancy vacancy = {timetable, position, .demand = booking_demand(timetable, booking)};

    round_survey(round, &vacancy.demand);
    /* Until it is late, a lease that is still ending on its seats is no reason to leave them. */
    struct ledger own = ledger_at(round, booking, date, /* as_promised = */ date == booking->begin);
    ledger_open_only(&own, seating.seats);
    if (seats_are_clear(&vacancy, round, date, &own))
        return 0;

    /* GRES that can be free in time; else its own seats; else any, as it is late anyway. */
    struct yielders staying = yielders_staying(pool, round->records);
    struct ledger ledger = ledger_at(round, booking, date, /* as_promised = */ false);
    struct yielders candidates = keep_slow_yielders(round, date, staying, &ledger);
    if (!could_be_seated(&vacancy, &ledger)) {
        vacancy.demand.quota = (struct wants){0};
        candidates = staying;
        ledger = could_be_seated(&vacancy, &own)
                     ? own
                     : ledger_at(round, booking, date, /* as_promised = */ false);
        if (!could_be_seated(&vacancy, &ledger))
            return 0;
    }
    struct yielders going = yielders_choose(pool, &ledger, candidates, could_be_seated, &vacancy);
    int r = round_adopt(round, &vacancy.plan);
    EACH (lease, going.at, r < 0 ? 0 : going.n)
        tell_in_time(round, lease, date, pool_printf(pool, "booking %s", booking->id));
    return r;
}

int bookings_make_room(struct round *round)
{
    const struct timetable *timetable = &round->timetable;
    int64_t maintenance = timetable->maintenance.at;
    int64_t notice = yielders_longest_departure(round) + HAND_OVER_SECONDS;
    struct yielders staying = yielders_staying(round->view->pool, round->records);
    int r = 0;

    EACH (lease, staying.at, maintenance ? staying.n : 0)
        tell_in_time(round, lease, maintenance, "the maintenance");
    for (size_t i = 0; r >= 0 && staying.n && i < timetable->n_seatings; i++) {
        const struct seating *seating = &timetable->seatings[i];
        if (seating->booking->begin > timetable->now + notice) {
            round_wake_at(round, seating->booking->begin - notice);
            break;
        }
        r = seating->is_out ? 0 : make_room_for(round, i);
    }
    return r;
}
