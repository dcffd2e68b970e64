/* Bookings and the maintenance on the fake node, as gresd's methods handle them. */
#include "tests/unit/fake/node.h"

#include "launcher/fence/granting.h"
#include "launcher/leases/bookings.h"
#include "launcher/leases/extension.h"
#include "launcher/leases/maintenance.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lock.h"
#include "launcher/records/renew_terms.h"

static const char *book(uid_t uid, int64_t begin, struct request request, bool by_root)
{
    const struct settings *everyone = &view->policy.everyone;
    struct lease_request asked = {.ticket = {.uid = uid,
                                             .user = fake.names[uid - ANA],
                                             .kind = GRANT_RESERVATION,
                                             .request = request,
                                             .quota = setting_text(everyone, SET_MAX_GRES),
                                             .max_time = everyone->of[SET_MAX_TIME].value,
                                             .idle_time = everyone->of[SET_IDLE_TIME].value},
                                  .settings = *everyone};

    assert_true(terms_renew(view, uid) >= 0 || fake.first_fault);
    return IN_VIEW(booking_make(view, &asked, begin, by_root)) < 0 ? NULL : asked.ticket.id;
}

const char *fake_book(uid_t uid, int64_t begin, struct request request)
{
    return book(uid, begin, request, false);
}

const char *fake_book_as_root(uid_t uid, int64_t begin, struct request request)
{
    return book(uid, begin, request, true);
}

void fake_unbook(const char *id)
{
    struct calendar calendar = fake_calendar();
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);

    expect_done(bookings_cancel(view, &calendar, &(struct strv){&id, 1}, "released", false));
    expect_done(lasting_sync(view, DISK_PATIENCE));
}

struct calendar fake_calendar(void)
{
    struct calendar calendar;

    expect_ok(calendar_load(view, &calendar, &problem));
    return calendar;
}

int fake_extend(uid_t uid, const char *id, int64_t more)
{
    struct grant lease = recorded(uid, id);
    struct all_records records;
    struct round round;
    AUTO_FD int lock = granting_begin(view, &records);

    expect_done(round_open(view, &records, &round));
    int r = lease_move_end(&round, &lease, more);
    return IN_VIEW(r < 0 ? r : grant_save(view, &lease));
}

int fake_maintenance(int64_t at)
{
    return IN_VIEW(
        maintenance_set(view, (struct maintenance){at, at ? "driver" : NULL}, &(struct strv){0}));
}

void fake_drain(int position, bool is_drained)
{
    const struct gres *gres = &view->inventory.gres.at[position];
    struct drains others = {0};
    struct lasting lasting;

    if (is_drained) {
        expect_done(drain_save(view, gres, "fan"));
        return;
    }
    AUTO_FD int lock = lasting_begin(view, &lasting);
    EACH (drain, lasting.drains.at, lasting.drains.n)
        if (drain->index != gres->index)
            *PUSH(scratch, others.at, others.n) = *drain;
    lasting.drains = others;
    expect_done(lasting_commit(view, &lasting));
}

void fake_set_date(int64_t date)
{
    fake.epoch = date * USEC_PER_SEC - fake.monotonic;
}
