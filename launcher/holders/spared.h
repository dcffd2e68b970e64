/* Spared processes, and their record. They have a GPU open that their user does not hold. */
#pragma once

#include "launcher/holders/holders.h"
#include "launcher/state/view.h"

struct spared {
    struct strv released; /* the files of GPUs whose grants have ended */
    struct strv early;    /* the files of GPUs that were open before gres setup, or in a desktop */
    int64_t searched;     /* monotonic: when `holders` was made */
    int64_t blind;        /* monotonic: since when the driver has not answered; or 0 */
    struct holders holders;
};

/* What decides whether a holder outlives the end of a grant. */
struct sparing {
    const struct drivers *drivers;
    struct strv released;   /* the files of the released GPUs whose contexts the driver lists */
    struct strv kept;       /* the files of the user's other grants */
    struct strv orphaned;   /* released files that may have a user whom the driver does not list */
    struct holders earlier; /* spared by an earlier search, before a context's creator was ended */
};

/* Adds the files of the grant's GPUs whose contexts the driver lists, except the kept files. */
void sparing_add_released(struct pool *pool, struct sparing *sparing, const struct grant *grant);
/*
 * Whether the driver shows that the holder has no context on a released GPU. A forked worker shares
 * the contexts of its parent. If a context's creator has exited, any holder may have that context.
 * Then only these are spared: processes that work on a kept GPU, their workers and launchers, and
 * processes that were spared earlier.
 */
bool is_to_be_spared(const struct sparing *sparing, const struct holder *holder);
/* The process as an earlier search spared it, or NULL. */
const struct holder *spared_earlier(const struct sparing *sparing, const struct holder *holder);

/* The files of those GPUs in the list on which drivers->fault lets nobody make a context. */
struct strv files_behind_fault(struct pool *pool, const struct drivers *drivers,
                               const struct gres *list, size_t count);

bool user_has_spared(const struct view *view, uid_t uid);
/* Empty if there is no record. If the record cannot be read, `early` gets every GPU's files. */
struct spared spared_load(struct view *view, uid_t uid);
/* These need LOCK_USER. */
int spared_save(struct view *view, uid_t uid, const struct spared *spared);
int spared_add(struct view *view, uid_t uid, const struct spared *more);
