/* Grants leases, in the order of turns.h among the requests that compete. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/state/all_records.h"
#include "launcher/state/waiters.h"

/* Asks who uses the GPUs, if `coming` wants one or anything is due. Call it before LOCK_NODE. */
void queue_ask_drivers(struct view *view, const struct request *coming);

/* Takes a request whose asker has died out of the queue. */
void queue_drop(struct view *view, const struct waiter *waiter);

struct queue_outlook {
    bool look_again;   /* no event will tell when a waiter's obstacle is gone */
    int64_t wake_date; /* when the calendar next needs a look; 0 for never */
};

/*
 * Begins the bookings that are due, and gives a lease to each waiter whose turn it is. `own`,
 * unless NULL, is the caller's ticket: it is among the waiters, need not be on the disk, and gets
 * its place and cause without being saved. `ret` is the tick's, and else NULL.
 */
int queue_advance(struct view *view, struct all_records *records, struct waiters waiters,
                  struct ticket *own, struct queue_outlook *ret);

/* The calendar's part of that alone, which needs no policy. */
int queue_keep_bookings(struct view *view, struct all_records *records, struct queue_outlook *ret);
