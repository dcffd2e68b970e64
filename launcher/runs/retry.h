/* Submits runs again that have ended. */
#pragma once

#include "launcher/runs/submit.h"

struct retry {
    const char *list;   /* of ids and ranges; NULL for the last days' runs */
    bool only_failed;   /* and not yet retried. One that cannot be retried is then left out. */
    const char *within; /* a reservation in place of the one that they had, or NULL */
    struct strv limits; /* the caller's, as in struct run */
    struct process_id submitter;

    const char *ids;      /* the new runs as a list, or NULL */
    struct strv problems; /* why some were left out */
};

int runs_retry(struct view *view, const struct lease_request *draft, struct retry *retry);
