/* What a desktop changes in its user's fence, and the record of that. */
#pragma once

#include "launcher/state/view.h"

struct screens {
    struct strv files; /* of the GPUs that drive the screens: open without a grant */
    struct strv shut;  /* the entries of the device list that are left out: the gateways */
    bool provisional;  /* no driver had told yet which GPUs there are */
};

/* The files of the GPUs that ScreenGPUs= means. `root` is where /sys is; "" for this machine's. */
struct strv screen_files(struct pool *pool, const char *root, const struct gres_list *list,
                         const struct setting *screen_gpus);

/* For a user who has a desktop. `old` is the user's record. */
struct screens screens_for_desktop(struct view *view, const struct holdings *holdings,
                                   const struct screens *old);

bool screens_equal(const struct screens *a, const struct screens *b);

bool user_has_screens(const struct view *view, uid_t uid);
/* Empty if there is no record, or if it does not read. */
struct screens screens_load(struct view *view, uid_t uid);
/* Without files there is no record. Needs LOCK_USER. */
int screens_save(struct view *view, uid_t uid, const struct screens *screens);
