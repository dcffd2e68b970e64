/* Processes that live on with a GPU open that their user does not hold, and their record. */
#pragma once

#include "launcher/holders/holders.h"
#include "launcher/state/view.h"

struct spared {
    struct strv released; /* the files of GPUs whose grants have ended */
    struct strv early;    /* those of GPUs that were open before gres setup */
    int64_t searched;     /* monotonic: when `holders` was made */
    int64_t blind;        /* monotonic: since when the driver has not told of them; else 0 */
    struct holders holders;
};

/* What decides whether a holder outlives the end of a grant. */
struct sparing {
    const struct drivers *drivers;
    struct strv released; /* the files of the released GPUs whose contexts the driver lists */
    struct strv kept;     /* those of the user's other grants */
    struct strv
        orphaned; /* those of `released` that may have a user whom the driver does not name */
    struct holders earlier; /* spared at an earlier look, before any maker of a context was ended */
};

/* Adds the files of the grant's GPUs whose contexts the driver lists, but for the kept ones. */
void sparing_add_released(struct pool *pool, struct sparing *sparing, const struct grant *grant);
/*
 * Whether the driver shows that the holder has no context on what is released. A forked worker
 * shares the contexts of its parent. If one has lost its maker, any holder may have it but those
 * that work on a kept GPU, their workers and launchers, and the earlier ones.
 */
bool is_to_be_spared(const struct sparing *sparing, const struct holder *holder);

bool user_has_spared(const struct view *view, uid_t uid);
/* Empty if there is no record. One that does not read stands for every GPU. */
struct spared spared_load(struct view *view, uid_t uid);
/* These need LOCK_USER. */
int spared_save(struct view *view, uid_t uid, const struct spared *spared);
int spared_add(struct view *view, uid_t uid, const struct spared *more);
