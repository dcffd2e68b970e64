/* What a worker of the upkeep tells gresd's own process to do next. */
#pragma once

#include "launcher/util/process.h"

struct ending {
    uid_t uid;
    const char *id;
};

struct wakeups {
    int64_t wake;     /* monotonic microseconds; 0 if nothing is due */
    bool ask;         /* the scheduler has to be asked about a job */
    struct pids pids; /* tick again when one of these exits */
    struct ending *endings;
    size_t n_endings;
    struct strv paths; /* reconcile when one changes; a directory ends with a slash */
};

void wakeups_write(struct text *body, const struct wakeups *wakeups);
int wakeups_read(const struct record *record, struct wakeups *ret, struct error *error);
