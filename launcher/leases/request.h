/* A request for a lease. Its asker may repeat it, with the same token, until it has the lease. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/waiters.h"

struct lease_request {
    struct ticket ticket; /* it gets its id and its time limit here */
    struct settings settings;
    bool immediate;     /* fail with -EBUSY rather than wait */
    bool awaits_yields; /* but for the moment that runs take to give way */
    size_t count;       /* of an array's runs, whose ids follow the ticket's; or 0 */
    size_t admitted;    /* the runs that the same call has added, and that have no ticket yet */

    struct grant lease;     /* its id is NULL while the request waits ... */
    const char *waiting_as; /* ... under this one */
    const char *warning;    /* of a submitted run: how the calendar will keep it waiting; or NULL */
};

/* Puts the request in the queue unless it is there, and serves the queue. */
int lease_request(struct view *view, struct lease_request *request);

/* Checks a submitted run's request, and gives it its id and its time limit. It queues nothing. */
int lease_admit(struct view *view, struct lease_request *request);

/* Gives the ticket its time limit by DefaultTime= and MaxTime=, or fails for the one that it has.
 */
int lease_settle_time(struct view *view, struct lease_request *request);

/* Fails if the ticket's user, or the queue, has no room for it and `more` like it. Pure. */
int queue_check_room(const struct all_records *records, const struct waiters *waiters,
                     const struct ticket *ticket, size_t more, struct error *error);
