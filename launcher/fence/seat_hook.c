#include "launcher/fence/seat_hook.h"

#include "launcher/fence/fence.h"
#include "launcher/holders/desktops.h"
#include "launcher/holders/screens.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"

#define DIRECTORY "/run/systemd/system/session-.scope.d"
#define DROP_IN DIRECTORY "/50-pam-gres.conf"
#define DROP_IN_TEXT \
    "# Written by gresd\n[Unit]\nWants=gres-seat@%N.service\nAfter=gres-seat@%N.service\n"

static int write_drop_in(struct view *view)
{
    int r = directory_make(DIRECTORY, &view->error);

    if (r >= 0)
        r = file_write(DROP_IN, DROP_IN_TEXT, 0644, &view->error);
    /* systemd notices a new directory of drop-ins when it next loads a unit from a file. */
    return r < 0 ? r : systemd_start(view, "gres-seat@first.service");
}

void seat_hook_renew(struct view *view, struct strv *paths)
{
    struct seats seats = seats_load(view->pool);
    bool is_graphical = access("/etc/systemd/system/display-manager.service", F_OK) == 0;
    bool is_written = access(DROP_IN, F_OK) == 0;

    strv_add(view->pool, paths, SEATS_DIRECTORY);
    EACH (session, seats.sessions, seats.n_sessions) {
        strv_add(view->pool, paths, pool_printf(view->pool, SESSIONS_DIRECTORY "%s", session->id));
        is_graphical |= session_is_desktop(session);
    }

    const struct setting *screen_gpus = &view->policy.everyone.of[SET_SCREENS];
    bool is_wanted = view_enforces(view) && (is_graphical || is_written) &&
                     (inventory_is_blank(&view->inventory) ||
                      screen_files(view->pool, "", &view->inventory.gres, screen_gpus).n);
    if (!is_wanted && unlink(DROP_IN) == 0)
        (void)rmdir(DIRECTORY);
    if (is_wanted && !is_written && write_drop_in(view) < 0)
        log_problem("a desktop may start before its GPU is open: %s", view->error.text);
}

int seat_hook_run(struct view *view)
{
    seats_settle();

    struct seats seats = seats_load(view->pool);
    int result = 0;
    EACH (session, seats.sessions, seats.n_sessions) {
        if (!session_is_desktop(session) || uid_is_system(session->uid))
            continue;
        int r = fence_sync(view, session->uid, 0);
        if (r < 0)
            result = fail_within(&view->error, r, "the desktop of uid %u", session->uid);
    }
    return result;
}
