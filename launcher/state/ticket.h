/* A request for a lease that waits, and its record. */
#pragma once

#include "pam_gres/grant/request.h"
#include "pam_gres/grant/store.h"

enum held_by { NOT_HELD, HELD_BY_USER, HELD_BY_ROOT };

extern const char *const held_names[];

/* In queue/ID. A submitted run keeps its ticket until its command starts, and so its place. */
struct ticket {
    const char *id; /* that its lease will have */
    uid_t uid;
    const char *user;
    enum grant_kind kind;
    struct request request;
    struct process_id asker; /* none for a submitted run */
    int64_t token;
    unsigned site;     /* of a submitted run: a hash of its directory and its log's */
    int64_t since;     /* seconds since the epoch */
    const char *quota; /* MaxGRES=, or NULL */
    int64_t max_time, idle_time;
    int idle_load;
    bool extended_by_root; /* so MaxTime= does not cut it */

    /* Of a submitted run */
    const char *array;             /* the range of its array's ids, which names that; or NULL */
    int most_at_once;              /* of its array; 0 for no limit */
    const char *after, *after_any; /* lists of ids and ranges, or NULL */
    bool awaits;                   /* some of those runs have yet to end */
    const char *within;            /* the reservation that it runs in, or NULL */
    enum held_by held;
    int64_t rank;      /* among its user's runs, the highest goes first */
    unsigned revision; /* counts the changes that the database has made to it */

    int64_t slot; /* the number whose turn it has got in an exchange; 0 for its own */

    /* These are kept up only in the first of a user's like requests. */
    int place;             /* 1 is the head of the queue */
    const char *waits_for; /* in words */
    int64_t estimate;      /* when the leases in its way will be over; 0 if that is not known */
    int64_t fits_from, fits_until; /* the gap that the calendar leaves it; from 0 is from now on */
    const char *refusal; /* if set, it has left the queue, and its asker is yet to hear why */

    /* No fields: between the queue and a caller that does not wait long */
    bool cannot_wait;  /* so no run has to give way to it */
    bool awaits_yield; /* it begins as soon as runs have given way */
};

extern const struct row_type ticket_row;

/* The 7 of L7; 0 for any other word, and for NULL. */
int64_t lease_number(const char *id);
const char *lease_id(struct pool *pool, int64_t number);

const char *ticket_path(const struct store *store, const char *id);

/* The runs of an array share one record until it changes. False if it is not that id's at all. */
bool ticket_take_id(struct ticket *ticket, const char *id);

int ticket_load(const struct store *store, const char *id, struct ticket *ret, struct error *error);

/* "gpu:tesla:1, 4 CPUs". */
const char *request_describe(struct pool *pool, const struct request *request);

/* The same, with the reservation that it runs in. */
const char *ticket_describe_request(struct pool *pool, const struct ticket *ticket);

/* A time limit that still fits a gap from now on when it has been read and typed. */
int64_t gap_less_typing(int64_t seconds);

/* What it waits for, with the estimate or the -t that would fit, if there is one. */
const char *ticket_describe_wait(struct pool *pool, const struct ticket *ticket, int64_t now);
