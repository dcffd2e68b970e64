#include "launcher/leases/settle_bookings.h"

#include "launcher/calendar/seating.h"
#include "launcher/records/keep_calendar.h"

bool bookings_drop_past(struct view *view, const struct all_records *records,
                        struct calendar *calendar)
{
    size_t before = calendar->n_bookings, i = 0;
    int64_t now = time(NULL);

    while (i < calendar->n_bookings && calendar->bookings[i].begin <= now) {
        struct booking *booking = &calendar->bookings[i];
        bool has_begun = all_records_find(records, booking->id);
        if (!has_begun && booking->end - booking->grace > now) {
            i++;
            continue;
        }
        if (!has_begun)
            booking_tell(view, booking, "unbook", "is over, and never began");
        calendar_remove(calendar, booking);
    }
    return calendar->n_bookings != before;
}

/* 0 if no booking is out. */
static unsigned hash_obstacles(const struct timetable *timetable)
{
    unsigned hash = 0;
    bool any_is_out = false;

    EACH (seating, timetable->seatings, timetable->n_seatings) {
        any_is_out |= seating->is_out;
        hash = hash_text(hash, seating->booking->id);
    }
    for (size_t i = 0; i < timetable->idle.inventory->gres.n; i++)
        hash = hash_text(hash, timetable->idle.closed[i] ? "-" : "+");
    EACH (claim, timetable->leases, timetable->n_leases)
        if (!claim->lease->yields)
            hash = hash_text(hash, claim->lease->id);
    return any_is_out ? hash | 1 : 0;
}

static const char *find_trouble(const struct timetable *timetable, const struct booking *booking,
                                const struct outage *outages)
{
    const struct gres_list *list = &timetable->idle.inventory->gres;

    for (int i = 0; i < (int)list->n; i++)
        if (timetable->idle.closed[i] &&
            booking_could_use(timetable, booking, (struct seats){&(struct seat){i, 1, 0}, 1}))
            return outage_describe(timetable->pool, &list->at[i], &outages[i]);
    return "the node has too little left for it";
}

bool bookings_settle(struct view *view, struct timetable *timetable, struct calendar *calendar,
                     const struct outage *outages)
{
    if (!timetable->n_seatings)
        return false;
    unsigned hardware = timetable_hardware(timetable);
    bool is_new = hardware != calendar->hardware;
    struct timetable before = timetable_copy(view->pool, timetable);

    timetable_settle(timetable, is_new, is_new || hash_obstacles(timetable) != calendar->basis);
    /* What a driver has yet to tell, as at a boot, is no news; nor is a typo in the policy. */
    if (view->inventory.awaits || view->policy_problem)
        return false;

    unsigned basis = hash_obstacles(timetable);
    bool has_changed =
        timetable_note_seats(&before, timetable) || is_new || basis != calendar->basis;
    calendar->hardware = hardware;
    calendar->basis = basis;
    EACH (seating, timetable->seatings, timetable->n_seatings) {
        struct booking *booking = seating->booking;
        if (seating->is_out == (booking->trouble != NULL))
            continue;
        has_changed = true;
        booking->row = NULL;
        booking->trouble = seating->is_out ? find_trouble(timetable, booking, outages) : NULL;
        booking_tell(view, booking, seating->is_out ? "misfit" : "refit",
                     seating->is_out
                         ? pool_printf(view->pool, "%s; it begins only if there is room again",
                                       booking_warning(view->pool, calendar, booking))
                         : "fits again");
    }
    return has_changed;
}
