#include "launcher/leases/due_bookings.h"

#include "launcher/allocate/allocate.h"
#include "launcher/leases/driver_bar.h"
#include "launcher/leases/forecast.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/keep_calendar.h"
#include "launcher/records/terminal.h"

#define TOLERATED_DELAY 30 /* seconds, before a user is told that a booking waits */

static struct grant reservation_of(const struct booking *booking, int64_t end, int64_t now)
{
    struct grant lease = lease_of_ticket(
        &(struct ticket){.id = booking->id,
                         .uid = booking->uid,
                         .user = booking->user,
                         .kind = GRANT_RESERVATION,
                         .token = booking->token,
                         .request = {.memory = booking->memory,
                                     .note = booking->note,
                                     .time = end - booking->grace - now},
                         .idle_time = lower_limit(booking->idle_time, UNASKED_IDLE_TIME),
                         .idle_load = booking->idle_load});

    lease.promised = end;
    lease.is_unclaimed = true;
    lease.idle_time_once_used = booking->idle_time;
    return lease;
}

/* The best GRES that leave room for the other bookings; or else its seats. */
static enum shortage choose_gres(struct round *round, const struct booking *booking,
                                 struct seats seats, int64_t end, struct fit *ret)
{
    struct pool *pool = round->view->pool;
    struct timetable rest = timetable_copy(pool, &round->timetable);
    struct demand demand = booking_demand(&rest, booking);
    struct allocation first;

    round_survey(round, &demand);
    struct ledger ledger = round_ledger_for(round, &round->ledger, booking->uid);
    struct newcomer newcomer = {
        {.uid = booking->uid, .memory = booking->memory, .until = end, .is_free_of_quota = true},
        .ledger = &ledger,
        .demand = &demand};
    timetable_remove_booking(&rest, booking);
    EACH_GRANT (own, round->records)
        if (own->uid == booking->uid)
            demand = demand_after(pool, &ledger.inventory->gres, demand, own);
    if (allocate(pool, &ledger, &demand, &first) == SHORT_OF_NOTHING &&
        (*ret = timetable_fit(&rest, &newcomer, &first)).fits)
        return SHORT_OF_NOTHING;

    demand.quota = (struct wants){0};
    ledger_open_only(&ledger, seats);
    ret->plan = rest;
    return allocate(pool, &ledger, &demand, &ret->allocation);
}

static int tell_of_delay(struct round *round, struct booking *booking, const char *cause)
{
    if (booking->is_late || round->timetable.now < booking->begin + TOLERATED_DELAY)
        return 0;
    booking->is_late = true;
    booking->row = NULL;
    booking_tell(round->view, booking, "late",
                 pool_printf(round->view->pool, "has not begun, and waits for %s", cause));
    return calendar_save(round->view, &round->calendar);
}

/* Returns 1 if it has begun. */
static int begin(struct round *round, const struct seating *seating)
{
    struct view *view = round->view;
    struct booking *booking = seating->booking;
    struct ticket ticket = {.uid = booking->uid, .request = booking_request(booking)};
    int64_t now = round->timetable.now;
    int64_t end = lower_limit(booking->end, round->timetable.maintenance.at);
    struct fit fit;

    bool awaits_resume = end - booking->grace <= now;
    const char *bar = awaits_resume ? "the end of the maintenance"
                                    : driver_bar(view, &ticket, &round->look_again);
    enum shortage shortage =
        bar ? SHORT_OF_NOTHING : choose_gres(round, booking, seating->seats, end, &fit);
    if (shortage) {
        struct demand demand = booking_demand(&round->timetable, booking);
        bar = or_else(outages_prevent(view->pool, &round->ledger, round->outages, &demand),
                      round_wait_cause(round, &ticket, &demand, shortage));
    }
    round->look_again |= bar && !awaits_resume;
    round_wake_at(round, bar ? booking->begin + TOLERATED_DELAY : 0);
    if (bar)
        return tell_of_delay(round, booking, bar);

    struct grant lease = reservation_of(booking, end, now);
    bool has_moved = timetable_note_seats(&round->timetable, &fit.plan);
    /* Should the calendar not take the next step, the lease's id shows that it has begun. */
    int r = has_moved ? calendar_save(view, &round->calendar) : 0;
    if (r < 0 || (r = round_grant(round, &lease, &fit.allocation)) < 0)
        return r;
    (void)terminals_tell(view, &lease, "your booking has begun as %s",
                         grant_describe(view->pool, &lease, now));
    calendar_remove(&round->calendar, booking);
    r = round_save_calendar(round);
    gresd_wake(&view->store);
    return r < 0 ? r : 1;
}

int bookings_begin(struct round *round)
{
    const struct timetable *timetable = &round->timetable;

    for (size_t i = 0; i < timetable->n_seatings;) {
        const struct seating *seating = &timetable->seatings[i];
        if (seating->booking->begin > timetable->now) {
            round_wake_at(round, seating->booking->begin);
            break;
        }
        int r = seating->is_out ? 0 : begin(round, seating);
        if (r < 0)
            return r;
        i += !r;
    }
    return 0;
}
