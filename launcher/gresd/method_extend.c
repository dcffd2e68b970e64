/* The Extend method. */
#include "launcher/fence/granting.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/bookings.h"
#include "launcher/leases/extension.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/queue_index.h"
#include "launcher/runs/change.h"
#include "launcher/state/outages.h"
#include "launcher/state/user_settings.h"
#include "pam_gres/base/quantity.h"

static int longest_time(struct exchange *exchange, const struct grant *lease, int64_t *ret)
{
    struct settings settings;
    struct account account;

    *ret = 0;
    if (exchange->caller->uid == 0)
        return 0;
    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = user_settings(exchange->view, &account, NULL, NULL, &settings);
    if (r < 0)
        return r;
    /* A login's limit may come from a Service= or From= line, which only that login matched. */
    *ret = KIND(lease)->has_login_terms ? lease->max_time : settings.of[SET_MAX_TIME].value;
    return r;
}

static int check_room(struct view *view, const char *id, int64_t now, int64_t more, int64_t longest)
{
    int64_t room = max_of(longest - now, 0);

    if (!now)
        return fail(&view->error, EINVAL, "lease %s has no time limit to extend", id);
    if (longest && more > room)
        return fail(&view->error, ERANGE, "MaxTime=%s caps the total: lease %s can have %s more",
                    format_duration(view->pool, longest), id,
                    room ? format_duration(view->pool, room) : "no");
    return 0;
}

static int check_in_service(struct view *view, const struct grant *lease)
{
    const struct outage *outages = outages_find(view);

    EACH (gres, lease->gres, lease->n_gres) {
        int position = inventory_position(&view->inventory, gres);
        if (position >= 0 && outages[position].kind == OUTAGE_DRAINED)
            return fail(&view->error, EPERM, "lease %s cannot be extended, as %s", lease->id,
                        outage_describe(view->pool, gres, &outages[position]));
    }
    return 0;
}

/* Both return 1 if the request has got its lease meanwhile. */
static int extend_ticket(struct view *view, const struct ticket *ticket)
{
    struct all_records records;
    AUTO_FD int lock = granting_begin(view, &records);
    struct ticket now;

    if (lock < 0)
        return lock;
    if (all_records_find(&records, ticket->id) ||
        ticket_load(&view->store, ticket->id, &now, &view->error) < 0)
        return 1;
    now.request.time = ticket->request.time;
    now.extended_by_root = ticket->extended_by_root;
    return waiter_add(&view->store, &now, &view->error);
}

static int extend_request(struct exchange *exchange, struct ticket *ticket, int64_t longest)
{
    struct view *view = exchange->view;
    int64_t more = exchange->call.request.time;

    int r = check_room(view, ticket->id, ticket->request.time, more, longest);
    ticket->request.time += more;
    ticket->extended_by_root |= exchange->caller->uid == 0;
    if (r >= 0)
        r = KIND(ticket)->supervised ? run_extend(view, ticket) : extend_ticket(view, ticket);
    exchange->reply.id = ticket->id;
    exchange->reply.notice =
        pool_printf(view->pool, "request %s still waits, and now asks for %s", ticket->id,
                    format_duration(view->pool, ticket->request.time));
    return r;
}

static int extend(struct exchange *exchange, struct grant *lease, int64_t longest)
{
    struct view *view = exchange->view;
    int64_t more = exchange->call.request.time;
    struct all_records records;
    struct round round;

    AUTO_FD int node_lock = granting_begin(view, &records);
    int r = node_lock < 0 ? node_lock : round_open(view, &records, &round);
    AUTO_FD int lock = r < 0 ? r : grant_lock(view, lease);
    if (lock < 0)
        return lock;

    if (lease->passed && exchange->caller->uid != 0 &&
        access(ticket_path(&view->store, lease->passed), F_OK) == 0)
        return fail(
            &view->error, EPERM,
            "lease %s went ahead of request %s because it ends in time, and that still waits",
            lease->id, lease->passed);

    r = check_room(view, lease->id, lease->end ? max_of(lease->end - lease->start, 1) : 0, more,
                   longest);
    if (r >= 0)
        r = check_in_service(view, lease);
    if (r < 0 || (r = lease_move_end(&round, lease, more)) < 0)
        return r;
    exchange->reply.id = lease->id;
    exchange->reply.notice = grant_describe(view->pool, lease, time(NULL));
    return grant_save(view, lease);
}

/* An extension that would not outlast a reboot is taken back. */
static int keep_extension(struct view *view, struct grant *lease, int64_t more)
{
    int r = lasting_sync(view, DISK_PATIENCE);
    struct error cause = view->error;
    AUTO_FD int lock = r < 0 ? grant_lock(view, lease) : -1;

    lease->end -= more;
    if (lock < 0 || grant_save(view, lease) < 0)
        return 0;
    return fail(&view->error, -r, "the extension would not outlast a reboot: %s", cause.text);
}

/* Returns 1 if the id is not that of a booking. */
static int extend_booking(struct exchange *exchange)
{
    struct view *view = exchange->view;
    bool is_root = exchange->caller->uid == 0;
    struct settings settings;
    struct calendar calendar;
    struct account account;
    struct booking longer;

    (void)calendar_load(view, &calendar, &view->error);
    const struct booking *booking = calendar_find(&calendar, exchange->call.id);
    if (!booking)
        return 1;
    if (!exchange_may_change(exchange, booking->uid))
        return fail(&view->error, EPERM, "booking %s is %s's, not yours", booking->id,
                    booking->user);
    int r = is_root ? 0 : exchange_account(exchange, &account);
    if (r >= 0 && !is_root)
        r = user_settings_at(view, &account, booking->begin, &settings);
    if (r < 0 || (r = booking_extend(view, booking->id, exchange->call.request.time,
                                     is_root ? NULL : &settings, &longer)) != 0)
        return r;
    exchange->reply.id = longer.id;
    exchange->reply.notice = pool_printf(view->pool, "booking %s is now %s", longer.id,
                                         booking_describe_time(view->pool, &longer));
    return 0;
}

int method_extend(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct all_records records;
    struct grant lease = {0};
    struct ticket ticket;
    int64_t longest;

    if (!exchange->call.id || !exchange->call.request.time)
        return fail(&view->error, EINVAL, "extending takes a lease and a time");
    if (ticket_load(&view->store, exchange->call.id, &ticket, &view->error) >= 0 &&
        store_load_grant(&view->store, ticket.uid, ticket.id, &lease, &view->error) < 0) {
        if (!exchange_may_change(exchange, ticket.uid))
            return fail(&view->error, EPERM, "request %s is %s's, not yours", ticket.id,
                        ticket.user);
        int waits = longest_time(exchange, &(struct grant){.kind = ticket.kind}, &longest);
        waits = waits < 0 ? waits : extend_request(exchange, &ticket, longest);
        if (waits <= 0)
            return waits;
    }
    int r = extend_booking(exchange);
    if (r <= 0)
        return r;
    r = all_records_load(&view->store, &records, &view->error);
    if (r >= 0)
        r = exchange_find_lease(exchange, &records, scheduler_of(view->node.source)->to_extend,
                                &lease);
    if (r >= 0)
        r = longest_time(exchange, &lease, &longest);
    if (r >= 0)
        r = extend(exchange, &lease, longest);
    return r < 0 || !KIND(&lease)->outlasts_reboot
               ? r
               : keep_extension(view, &lease, exchange->call.request.time);
}
