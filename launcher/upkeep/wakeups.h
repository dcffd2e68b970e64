/* What a worker of the upkeep tells gresd's own process to do next. */
#pragma once

#include "launcher/util/process.h"

enum errand_kind { ERRAND_END, ERRAND_FOLLOW, ERRAND_LAUNCH };

/* What takes a worker for one grant. */
struct errand {
    uid_t uid;
    const char *id;
    enum errand_kind kind;
};

struct errands {
    struct errand *at;
    size_t n;
};

/* Monotonic microseconds. */
struct moments {
    int64_t *at;
    size_t n;
};

struct wakeups {
    int64_t wake;         /* monotonic microseconds; 0 if nothing is due */
    int64_t wake_date;    /* the same by the date, in seconds */
    bool ask;             /* the scheduler has to be asked about a job */
    unsigned store_stamp; /* changes with the live grants, the export and the calendar */
    bool has_outbox, has_fresh_stalls, has_shares;
    struct pids pids; /* tick again when one of these exits */
    struct errands errands;
    struct moments begun; /* of the submitted runs that are under way */
    struct strv paths;    /* reconcile when one changes; a directory ends with a slash */
};

void wakeups_write(struct text *body, const struct wakeups *wakeups);
int wakeups_read(const struct record *record, struct wakeups *ret, struct error *error);
