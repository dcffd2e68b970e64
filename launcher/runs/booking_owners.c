#include "launcher/runs/booking_owners.h"

#include "launcher/leases/bookings.h"
#include "launcher/records/lock.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/account.h"

static bool have_one_owner(const struct booking *a, const struct booking *b)
{
    return a->uid == b->uid && streq(a->user, b->user);
}

static int cancel_all_of(struct view *view, const struct booking *one)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    struct calendar calendar = {0};
    struct strv ids = {0};

    int r = lock < 0 ? lock : calendar_load(view, &calendar, &view->error);
    EACH (booking, calendar.bookings, calendar.n_bookings)
        if (have_one_owner(booking, one))
            strv_add(view->pool, &ids, booking->id);
    gresd_wake(&view->store);
    return ids.n ? bookings_cancel(view, &calendar, &ids, USER_DELETED, /* tells_users = */ false)
                 : r;
}

int bookings_check_owners(struct view *view)
{
    struct calendar calendar;

    int r = calendar_load(view, &calendar, &view->error);
    EACH (booking, calendar.bookings, calendar.n_bookings) {
        const struct booking *first = calendar.bookings;
        while (!have_one_owner(first, booking))
            first++;
        int verdict = first != booking
                          ? 0
                          : run_account_check(view, &(struct run_owner){booking->uid, booking->user,
                                                                        booking->is_local});
        /* The name service hangs, and would for each of them. */
        if (verdict == -ETIMEDOUT)
            break;
        if (r >= 0 && verdict == -EIDRM)
            r = cancel_all_of(view, booking);
    }
    return (int)min_of(r, 0);
}
