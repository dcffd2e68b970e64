/*
 * Who takes which GRES when: the leases as they stand, and a seat for each booking. The seats are
 * the proof that all bookings fit, so they are only ever replaced by another such proof.
 */
#pragma once

#include "launcher/calendar/calendar.h"
#include "launcher/state/all_records.h"
#include "launcher/state/outages.h"

#define NEVER INT64_MAX

struct seat {
    int position; /* in the inventory */
    int64_t count;
    int64_t share; /* of a GPU's memory, or 0 */
};

struct seats {
    struct seat *at;
    size_t n;
};

/* What a lease or a booking takes. Its times are dates, and include the grace. */
struct claim {
    const struct grant *lease; /* or NULL */
    struct seating *seating;   /* or NULL */
    uid_t uid;
    struct seats seats;
    int64_t memory;
    int64_t until; /* when it is really gone */
    /* What the seats counted on. A step of the clock or a slow start must not undo their proof. */
    int64_t promised;
    bool is_free_of_quota;
    bool is_new; /* the question is whether this one fits */
};

struct seating {
    struct booking *booking;
    struct seats seats;           /* none: it has to get some */
    const struct booking *avoids; /* one that found no seat, and gets first pick */
    bool is_out;                  /* it does not fit; its seats are only kept from new leases */
    bool is_new, has_moved;       /* in this trial */
};

struct timetable {
    struct pool *pool;
    struct ledger idle;  /* with the GRES that are out of service closed */
    const bool *shunned; /* GRES that no booking is moved to; may be NULL */
    bool is_advisory;    /* as in struct demand */
    int64_t now;
    struct maintenance maintenance;
    struct claim *leases;
    size_t n_leases;
    struct seating *seatings; /* by their begin */
    size_t n_seatings;
};

/* It reads the users' terms; all else here is pure. Without `outages` it gets no leases. */
struct timetable timetable_of(struct view *view, const struct all_records *records,
                              const struct calendar *calendar, const struct outage *outages,
                              int64_t now);

/* A hash of what the positions of seats stand for. */
unsigned timetable_hardware(const struct timetable *timetable);

/* For a trial. It has room for one more lease and one more booking. */
struct timetable timetable_copy(struct pool *pool, const struct timetable *timetable);
/* Both are for a copy. */
void timetable_add_booking(struct timetable *copy, struct booking *booking);
void timetable_remove_booking(struct timetable *copy, const struct booking *booking);

/* Writes the seats into the booking. */
void booking_note_seats(struct pool *pool, const struct seating *seating);
/* The same for all that a plan has moved since `before`. Returns whether there was any. */
bool timetable_note_seats(const struct timetable *before, const struct timetable *plan);

/* `counts` runs parallel to the inventory's GRES. */
struct seats seats_of_counts(const struct timetable *timetable, const int64_t *counts,
                             int64_t gpu_share);
bool seats_equal(struct seats a, struct seats b);
struct claim claim_of_seating(struct seating *seating);
void ledger_add_claim(struct ledger *ledger, const struct claim *claim);
/* Closes all GRES but these. */
void ledger_open_only(struct ledger *ledger, struct seats seats);

/* What is taken at that time, without the runs that yield and without `except`. */
struct ledger timetable_ledger_at(const struct timetable *timetable, int64_t time,
                                  const struct booking *except, bool as_promised);

/* When the first of what is there at `time` is gone, or NEVER. */
int64_t timetable_next_end(const struct timetable *timetable, int64_t time);

/* With the booking's whole quota. */
struct demand booking_demand(const struct timetable *timetable, const struct booking *booking);
