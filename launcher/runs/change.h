/* What a user or root does to a run that waits. The database decides, and its ticket follows. */
#pragma once

#include "launcher/db/run_lists.h"

struct cancellation {
    struct id_ranges ids; /* if there are none, all the waiting runs of the owner */
    /* The owner: either of these is enough. With neither, the runs may be anyone's. */
    const uid_t *uid;
    const char *user;
    const char *reason;
    bool needs_both; /* of the owner's marks */
};

/*
 * `ret` gets the runs that are cancelled, also after a failure. One that has a lease already will
 * not begin in it.
 */
int runs_cancel(struct view *view, const struct cancellation *cancellation, struct strv *ret);

/* Gives a waiting run this ticket's time limit. Returns 1 if it has got a lease meanwhile. */
int run_extend(struct view *view, const struct ticket *extended);

enum move { MOVE_HOLD, MOVE_UNHOLD, MOVE_TO_TOP };

/*
 * Moves the waiting runs that the list names. `owner` is NULL for root. `ret_moved` is a list too,
 * or NULL. An id that is named by itself and cannot be moved gets a line in `problems`.
 */
int runs_move(struct view *view, const struct run_owner *owner, const char *list, enum move move,
              const char **ret_moved, struct strv *problems);
