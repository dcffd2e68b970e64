/* What a user or root does to a run that waits. The database decides, and its ticket follows. */
#pragma once

#include "launcher/db/run_rows.h"

struct cancellation {
    struct strv ids; /* if there are none, all the waiting runs of the owner */
    /* The owner: either of these is enough. With neither, the runs may be anyone's. */
    const uid_t *uid;
    const char *user;
    const char *reason;
    bool needs_both; /* of the owner's marks */
};

/* `ret` gets the runs that are cancelled, also after a failure. One that has a lease already will
 * not begin in it. */
int runs_cancel(struct view *view, const struct cancellation *cancellation, struct strv *ret);

/* Gives a waiting run this ticket's time limit. Returns 1 if it has got a lease meanwhile. */
int run_extend(struct view *view, const struct ticket *extended);

/* A run of the user's as it stands now; by default the newest. */
int run_describe(struct view *view, const struct run_owner *owner, const char *id, struct run *ret);
