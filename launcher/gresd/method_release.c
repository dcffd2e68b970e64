/* The Release method. */
#include "launcher/ending/end_grant.h"
#include "launcher/fence/granting.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/bookings.h"
#include "launcher/leases/restore.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/queue_index.h"
#include "launcher/runs/change.h"
#include "launcher/state/turns.h"
#include "launcher/util/fatal_pool.h"

/* With no id: the lease that the caller is in, else the caller's only one. */
static int choose_lease(struct exchange *exchange, struct all_records *records)
{
    struct view *view = exchange->view;
    const struct holdings *own = all_records_of_user(view->pool, records, exchange->caller->uid);
    struct strv inside = exchange_own_scope(exchange, own->uid)->grants, ids = {0};

    EACH (grant, own->grants, own->n_grants)
        if (has_leases(grant->source) && grant->state != GRANT_ENDING)
            strv_add(view->pool, &ids, grant->id);
    if (inside.n == 1 && strv_has(&ids, inside.at[0]))
        ids = inside;
    if (ids.n == 1) {
        exchange->call.id = ids.at[0];
        return 0;
    }
    if (ids.n)
        return fail(&view->error, EINVAL, "you have several leases; name one of %s",
                    strv_join(view->pool, &ids, ", "));
    if (!has_leases(view->node.source))
        return fail_no_leases(view, scheduler_of(view->node.source)->to_release);
    return fail(&view->error, ENOENT, "you have no lease on %s", view->node.name);
}

struct release {
    struct exchange *exchange;
    const char *reason;
    struct all_records records;
    struct id_ranges ranges; /* the call's words that name several ids */
    struct strv released, problems;
    struct strv cancelled;     /* the submitted runs that were waiting, sorted */
    const char *store_problem; /* why none could be cancelled */
    struct grant *leases;      /* to end */
    size_t n_leases;
    struct calendar calendar;
    struct strv bookings; /* to cancel */
};

static int withdraw(struct release *release, struct ticket *ticket)
{
    struct view *view = release->exchange->view;

    if (!exchange_may_change(release->exchange, ticket->uid))
        return fail(&view->error, EPERM, "request %s is %s's, not yours", ticket->id, ticket->user);
    if (KIND(ticket)->supervised && release->store_problem)
        return fail(&view->error, EIO, "run %s still waits: %s", ticket->id,
                    release->store_problem);
    if (KIND(ticket)->supervised) /* it came after the cancellation, or its run is over */
        return fail(&view->error, EAGAIN, "run %s has just changed" RETRY_ADVICE, ticket->id);
    /* Its asker reads this. */
    ticket->refusal = pool_printf(view->pool, "request %s was %s", ticket->id, release->reason);
    return ticket_save(&view->store, ticket, &view->error);
}

static int withdraw_or_mark(struct release *release, const char *id)
{
    struct exchange *exchange = release->exchange;
    struct view *view = exchange->view;
    bool is_cancelled = strv_sorted_has(&release->cancelled, id);
    struct grant lease = {0};
    struct ticket ticket;

    if (!all_records_find(&release->records, id) && is_cancelled)
        return 0;
    const struct booking *booking =
        all_records_find(&release->records, id) ? NULL : calendar_find(&release->calendar, id);
    if (booking)
        return exchange_may_change(exchange, booking->uid)
                   ? strv_add(view->pool, &release->bookings, id)
                   : fail(&view->error, EPERM, "booking %s is %s's, not yours", id, booking->user);
    if (!all_records_find(&release->records, id) &&
        ticket_load(&view->store, id, &ticket, &view->error) >= 0)
        return withdraw(release, &ticket);
    exchange->call.id = id;
    int r = exchange_find_lease(exchange, &release->records,
                                scheduler_of(view->node.source)->to_release, &lease);
    if (r >= 0 && exchange->call.waiting && !is_cancelled)
        return fail(&view->error, EBUSY, "%s has started; to end it, leave out --waiting", id);
    if (r >= 0)
        r = grant_mark_ending(view, &lease, BECAUSE(END_RELEASED, release->reason));
    if (r < 0 && r != -ESTALE)
        return r;
    *PUSH(view->pool, release->leases, release->n_leases) = lease;
    /* A lease that was ending already would let its run wait again. */
    bool may_give_way = lease.yields && (!lease.cause || lease.cause == END_GAVE_WAY);
    if (r == -ESTALE && (lease_is_preparing(&lease) || may_give_way) && !is_cancelled &&
        !end_cancels_run(lease.cause))
        return fail(&view->error, EIO, "run %s still waits: %s", id,
                    or_else(release->store_problem, "it has just changed" RETRY_ADVICE));
    return 0;
}

/* Other leases and requests are taken back without the database. */
static bool may_be_waiting_run(struct view *view, const struct all_records *records, const char *id)
{
    const struct grant *lease = all_records_find(records, id);
    struct ticket ticket;

    if (lease)
        return lease_is_preparing(lease) || lease->cause == END_GAVE_WAY;
    return ticket_load(&view->store, id, &ticket, &view->error) < 0 || KIND(&ticket)->supervised;
}

/* Before any lease ends, or its end would start the next run. */
static void cancel_runs(struct release *release, const struct account *account,
                        const struct strv *ids)
{
    struct exchange *exchange = release->exchange;
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    struct cancellation cancellation = {.reason = release->reason};

    if (call->all && call->user) {
        cancellation.user = call->user;
        cancellation.uid = account->name ? &account->uid : NULL;
    } else if (call->all || exchange->caller->uid != 0) {
        cancellation.uid = &exchange->caller->uid;
    }
    EACH (range, release->ranges.at, release->ranges.n)
        *PUSH(view->pool, cancellation.ids.at, cancellation.ids.n) = *range;
    EACH_STRING (id, *ids)
        if (lease_number(*id) && may_be_waiting_run(view, &release->records, *id))
            id_ranges_add(view->pool, &cancellation.ids, lease_number(*id));
    if (has_leases(view->node.source) && (call->all || cancellation.ids.n) &&
        runs_cancel(view, &cancellation, &release->cancelled) < 0)
        release->store_problem = pool_strdup(view->pool, view->error.text);
    strv_sort(&release->cancelled);
}

/* Whether --all, --user or a range takes it in. */
static bool is_swept(const struct release *release, const struct account *account, const char *id,
                     uid_t uid, const char *user)
{
    const struct exchange *exchange = release->exchange;

    if (!exchange->call.all)
        return id_ranges_find(&release->ranges, lease_number(id)) &&
               exchange_may_change(exchange, uid);
    /* By name as well, since the directory may no longer know the user. */
    return exchange->call.user
               ? streq(user, exchange->call.user) || (account->name && uid == account->uid)
               : uid == exchange->caller->uid;
}

static int list_swept(struct release *release, const struct account *account, struct strv *ids)
{
    struct exchange *exchange = release->exchange;
    struct all_records *records = &release->records;
    struct view *view = exchange->view;
    struct strv swept = {0}, named = *ids;

    int r = tickets_load(view, records, &view->error);
    EACH_STRING (id, release->cancelled)
        if (!all_records_find(records, *id))
            strv_add(view->pool, &swept, *id);
    EACH (ticket, records->tickets, records->n_tickets)
        if (is_swept(release, account, ticket->id, ticket->uid, ticket->user))
            strv_add(view->pool, &swept, ticket->id);
    EACH_GRANT (grant, records)
        if (has_leases(grant->source) &&
            is_swept(release, account, grant->id, grant->uid, grant->user) &&
            (!exchange->call.waiting || strv_sorted_has(&release->cancelled, grant->id)))
            strv_add(view->pool, &swept, grant->id);
    /* A script that ends with --all is not meant to give up next week's booking. */
    EACH (booking, release->calendar.bookings, release->calendar.n_bookings)
        if ((!exchange->call.all || exchange->call.user) && !exchange->call.waiting &&
            is_swept(release, account, booking->id, booking->uid, booking->user))
            strv_add(view->pool, &swept, booking->id);
    *ids = (struct strv){0};
    strv_add_except(view->pool, ids, &swept, &named);
    EACH_STRING (id, named)
        strv_add(view->pool, ids, *id);

    if (!ids->n && !has_leases(view->node.source))
        return fail_no_leases(view, scheduler_of(view->node.source)->to_release);
    if (!ids->n && exchange->call.user && !account->name)
        return fail(&view->error, ENOENT, "there is no user '%.60s'", exchange->call.user);
    if (!ids->n && release->ranges.n)
        return fail(&view->error, ENOENT, "you have nothing to release in %.100s; see gres status",
                    exchange->call.id);
    return r;
}

static int mark_all(struct release *release, const struct account *account, struct strv ids)
{
    struct view *view = release->exchange->view;
    AUTO_FD int lock = granting_begin(view, &release->records);

    (void)calendar_load(view, &release->calendar, &(struct error){0});
    bool sweeps = release->exchange->call.all || release->ranges.n;
    int r = lock < 0 || !sweeps ? lock : list_swept(release, account, &ids);
    EACH (id, ids.at, r < 0 ? 0 : ids.n) {
        if (withdraw_or_mark(release, *id) >= 0)
            strv_add(view->pool, &release->released, *id);
        else
            strv_add(view->pool, &release->problems, pool_strdup(view->pool, view->error.text));
    }
    return r < 0 || !release->bookings.n
               ? r
               : bookings_cancel(view, &release->calendar, &release->bookings, release->reason,
                                 release->exchange->caller->uid == 0);
}

static int take_back(struct release *release, const struct account *account)
{
    struct exchange *exchange = release->exchange;
    struct view *view = exchange->view;

    (void)all_records_load(&view->store, &release->records, &view->error);
    int r = exchange->call.id || exchange->call.all ? 0 : choose_lease(exchange, &release->records);
    if (r < 0)
        return r;
    struct strv words = split(view->pool, exchange->call.all ? NULL : exchange->call.id, ","),
                ids = {0};
    EACH_STRING (word, words) {
        if (id_range_of(*word).first && !lease_number(*word))
            *PUSH(view->pool, release->ranges.at, release->ranges.n) = id_range_of(*word);
        else
            strv_add(view->pool, &ids, *word);
    }
    cancel_runs(release, account, &ids);
    return mark_all(release, account, ids);
}

static bool ends_a_reservation(const struct release *release)
{
    EACH (lease, release->leases, release->n_leases)
        if (KIND(lease)->outlasts_reboot)
            return true;
    return false;
}

int method_release(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    const char *by = exchange->caller->uid == 0 ? RELEASED_BY "root" : RELEASED_BY "its user";
    struct release release = {
        .exchange = exchange,
        .reason = call->service        ? "its login failed"
                  : call->request.note ? pool_printf(view->pool, "%s: %s", by, call->request.note)
                                       : by};
    struct account account = {0};

    if (call->all && call->user)
        (void)exchange_account(exchange, &account);
    (void)leases_restore(view);
    int r = take_back(&release, &account);
    if (r < 0)
        return r;
    if (release.n_leases > 1) /* so that they all have their grace at once */
        gresd_wake(&view->store);
    /* The module's own login is in the lease's scope and has yet to tell its user why it fails. */
    for (size_t i = 0; r >= 0 && !call->service && i < release.n_leases; i++)
        r = grant_end(view, &release.leases[i], BECAUSE(END_RELEASED, release.reason));
    if (r < 0 && r != -EINPROGRESS)
        return r;
    if (r < 0)
        exchange->reply.notice =
            pool_printf(view->pool, "a lease is still ending: %s", view->error.text);
    /* So that a power cut does not bring a reservation or a booking back. */
    if (ends_a_reservation(&release) || release.bookings.n)
        (void)lasting_sync(view, BRIEF_DISK_PATIENCE);
    if (release.problems.n && !release.released.n)
        return fail(&view->error, ENOENT, "%s", release.problems.at[0]);
    exchange->reply.id = strv_join(view->pool, &release.released, ",");
    exchange->reply.problems = release.problems;
    return 0;
}
