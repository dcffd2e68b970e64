/* Whether all bookings fit, and on which seats. Pure. */
#pragma once

#include "launcher/calendar/timetable.h"

struct misfit {
    const struct booking *booking; /* the first that found no seat; NULL if all did */
    enum shortage shortage;
};

/*
 * Gives each booking seats that are free all its time. It moves only those that have to, so a plan
 * that holds is never lost. After a misfit the seats are of no use, so give it a copy.
 */
struct misfit timetable_seat(struct timetable *copy);

/*
 * For when the node has changed: puts the bookings out that no longer fit, the latest made first,
 * and with `readmits` takes those back in that fit again. `hardware_is_new` doubts all seats.
 */
void timetable_settle(struct timetable *timetable, bool hardware_is_new, bool readmits);

/* Whether the booking could use one of these seats' GRES. */
bool booking_could_use(const struct timetable *timetable, const struct booking *booking,
                       struct seats seats);

bool seat_is_free(const struct ledger *ledger, const struct seat *seat);
/* Whether they have a GRES or a GPU in common. */
bool seats_overlap(const struct gres_list *list, struct seats a, struct seats b);
