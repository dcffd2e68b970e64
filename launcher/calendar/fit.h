/* Whether something new fits beside the bookings and the maintenance, and if not, what would. Pure.
 */
#pragma once

#include "launcher/calendar/seating.h"

/* A lease that would begin now, or that would last longer. */
struct newcomer {
    struct claim claim; /* `until` is when it would be gone */
    /* For a new lease: it can have whatever this ledger has free. Else the claim has its seats. */
    const struct ledger *ledger;
    const struct demand *demand;
    bool yields;
    bool is_harmless; /* it holds nothing, so no maintenance bars it */
};

struct fit {
    bool fits;
    struct misfit misfit;         /* if not; with no booking, the maintenance is in the way */
    struct allocation allocation; /* of a new lease that fits */
    struct timetable plan;        /* with the newcomer in it */
};

/* `first_choice` is what the ledger gives a new lease; NULL for one that has its seats. */
struct fit timetable_fit(const struct timetable *timetable, const struct newcomer *newcomer,
                         const struct allocation *first_choice);

/* For one that did not fit: the latest `until` with which it would, or 0. */
int64_t timetable_fits_until(const struct timetable *timetable, struct newcomer newcomer,
                             const struct allocation *first_choice, struct misfit misfit);

/* What is in the way, to follow "as". */
const char *misfit_describe(const struct timetable *timetable, struct misfit misfit);

/* The same for a booking, which must outlive the plan. */
struct fit timetable_fit_booking(const struct timetable *timetable, struct booking *booking);

/* For one that did not fit: the first later begin, on a whole minute, at which it would; or 0. */
int64_t timetable_first_begin(const struct timetable *timetable, struct booking booking);
