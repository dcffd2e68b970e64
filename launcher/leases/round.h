/* What is taken, closed and booked, for one holder of LOCK_NODE who hands out GRES. */
#pragma once

#include "launcher/calendar/fit.h"
#include "launcher/holders/holders.h"

struct round {
    struct view *view;
    struct all_records *records;
    struct ledger ledger; /* all leases */
    struct ledger firm;   /* those that do not yield */
    struct ledger empty;
    const struct outage *outages; /* NULL until something needs them */
    bool scanned;                 /* for strays */
    struct holders strays;
    int64_t *unbooked; /* GPU memory that is in use beyond the shares; NULL until a share asks */

    struct calendar calendar;
    const char *calendar_problem; /* why it is not known; no lease can then begin */
    struct timetable timetable;

    bool look_again;   /* no event will tell when an obstacle is gone */
    int64_t wake_date; /* when the calendar next needs a look; 0 for never */
};

/* It also drops the bookings that are over, and settles those that the node's changes concern. */
int round_open(struct view *view, struct all_records *records, struct round *ret);

void round_find_outages(struct round *round);
/* Looks for the strays and the GPU memory that matter to this demand, once in a round. */
void round_survey(struct round *round, const struct demand *demand);

/* A copy as this user sees it: what another user's process uses, or may use, is closed. */
struct ledger round_ledger_for(const struct round *round, const struct ledger *base, uid_t uid);

/* What keeps the request waiting, in words. */
const char *round_wait_cause(const struct round *round, const struct ticket *ticket,
                             const struct demand *demand, enum shortage shortage);

/* Anew, from the records and the calendar. It has the leases once the outages are known. */
void round_make_timetable(struct round *round);
/* Makes the plan the round's timetable, and records the seats that have moved. */
int round_adopt(struct round *round, const struct timetable *plan);
/* Records the round's calendar, to which bookings were added or from which they were removed. */
int round_save_calendar(struct round *round);

/* Keeps what the lease has from everything later in the round. */
void round_set_aside(struct round *round, const struct grant *lease);
/* Gives the lease the allocation, and writes it. */
int round_grant(struct round *round, struct grant *lease, const struct allocation *allocation);

void round_wake_at(struct round *round, int64_t date);
