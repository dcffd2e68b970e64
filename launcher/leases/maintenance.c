#include "launcher/leases/maintenance.h"

#include "launcher/records/keep_calendar.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lock.h"

/* Returns the one before in `maintenance`. */
static int swap_maintenance(struct view *view, struct calendar *calendar,
                            struct maintenance *maintenance)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    int r = lock < 0 ? lock : calendar_load(view, calendar, &view->error);

    if (r < 0)
        return r;
    struct maintenance before = calendar->maintenance;
    if (!maintenance->at && !before.at)
        return fail(&view->error, ENOENT, "no maintenance is planned; see gres calendar");
    calendar->maintenance = *maintenance;
    *maintenance = before;
    r = calendar_save(view, calendar);
    if (r >= 0)
        maintenance_publish(view, &calendar->maintenance);
    return r;
}

int maintenance_set(struct view *view, struct maintenance maintenance, struct strv *ret_concerned)
{
    struct calendar calendar;

    int r = swap_maintenance(view, &calendar, &maintenance);
    if (r < 0)
        return r;
    r = lasting_sync(view, DISK_PATIENCE);
    struct error cause = view->error;
    if (r < 0 && swap_maintenance(view, &calendar, &maintenance) >= 0)
        return fail(&view->error, -r, "the change would not outlast a reboot: %s", cause.text);

    EACH (booking, calendar.bookings, calendar.n_bookings) {
        const char *warning = booking_warning(view->pool, &calendar, booking);
        bool was_concerned = maintenance.at && maintenance.at < booking->end;
        if (booking->trouble || (!warning && !was_concerned))
            continue;
        booking_tell(view, booking, warning ? "misfit" : "refit",
                     or_else(warning, "is clear of the maintenance"));
        if (warning)
            strv_add(view->pool, ret_concerned, booking->id);
    }
    return 0;
}
