#include "launcher/admin/setup_fences.h"

#include <systemd/sd-daemon.h>

#include "launcher/node/open.h"
#include "launcher/records/lock.h"
#include "launcher/records/systemd.h"
#include "launcher/upkeep/forget_user.h"
#include "launcher/upkeep/reconcile.h"
#include "launcher/upkeep/wakeups.h"
#include "launcher/util/fatal_pool.h"

static int settle_fences(struct view *view, unsigned how)
{
    struct wakeups wakeups = {0};
    int r = reconcile(view, how, &wakeups);

    gresd_wake(&view->store);
    return r;
}

int setup_raise_fences(struct view *view)
{
    return settle_fences(view, RECONCILE_FORCE | RECONCILE_ASK_ALL);
}

int setup_lift_fences(struct pool *pool, struct view *view, bool *needs_reload)
{
    /* In a chroot, or where gresd has not run since boot, there are none. */
    if (sd_booted() <= 0 || access(STATE_DIRECTORY, F_OK) < 0)
        return 0;
    int r = root_open(pool, view);
    if (r >= 0)
        r = settle_fences(view, RECONCILE_FORCE);
    if (r < 0)
        return r;

    struct strv names = names_in(pool, RUNTIME_DROP_INS);
    /* systemd keeps even a lifted fence as drop-ins, which would override the admin's own. */
    EACH_STRING (name, names)
        *needs_reload |= ends_with(*name, ".slice.d") &&
                         fence_remove_drop_ins(view, *name, "DeviceAllow=char-* ");
    return 0;
}
