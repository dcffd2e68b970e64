/* The Release method. */
#include "launcher/ending/end_grant.h"
#include "launcher/fence/booking.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/restore.h"
#include "launcher/records/lock.h"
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
        return fail_no_leases(view, scheduler_info(view->node.source)->to_release);
    return fail(&view->error, ENOENT, "you have no lease on %s", view->node.name);
}

struct release {
    struct exchange *exchange;
    const char *reason;
    struct all_records records;
    struct strv released, problems;
    struct grant *leases; /* to end */
    size_t n_leases;
};

/* Its asker hears the reason, or for a submitted run, whoever waits for that. */
static int withdraw(struct release *release, struct ticket *ticket)
{
    struct view *view = release->exchange->view;
    struct waiter waiter = waiter_of(ticket);
    struct run run;

    if (!exchange_may_change(release->exchange, ticket->uid))
        return fail(&view->error, EPERM, "request %s is %s's, not yours", ticket->id, ticket->user);
    if (!KIND(ticket)->supervised) {
        ticket->refusal = pool_printf(view->pool, "request %s was %s", ticket->id, release->reason);
        return ticket_save(&view->store, ticket, &view->error);
    }
    int r = run_load_open(view, ticket->id, &run);
    if (r >= 0)
        r = run_close(view, &run, release->reason);
    if (r < 0 && r != -ENOENT && r != -EINVAL)
        return r;
    waiter_remove(&view->store, &waiter);
    return 0;
}

static int withdraw_or_mark(struct release *release, const char *id)
{
    struct exchange *exchange = release->exchange;
    struct view *view = exchange->view;
    struct grant lease = {0};
    struct ticket ticket;

    if (!all_records_find(&release->records, id) &&
        ticket_load(&view->store, id, &ticket, &view->error) >= 0)
        return withdraw(release, &ticket);
    exchange->call.id = id;
    int r = exchange_find_lease(exchange, &release->records,
                                scheduler_info(view->node.source)->to_release, &lease);
    if (r >= 0)
        r = grant_mark_ending(view, &lease, BECAUSE(END_RELEASED, release->reason));
    if (r < 0 && r != -ESTALE)
        return r;
    *PUSH(view->pool, release->leases, release->n_leases) = lease;
    return 0;
}

/* By name as well, since the directory may no longer know the user. */
static bool is_of_user(const struct exchange *exchange, const struct account *account, uid_t uid,
                       const char *user)
{
    return exchange->call.user
               ? streq(user, exchange->call.user) || (account->name && uid == account->uid)
               : uid == exchange->caller->uid;
}

static int list_all(struct release *release, const struct account *account, struct strv *ids)
{
    struct exchange *exchange = release->exchange;
    struct all_records *records = &release->records;
    struct view *view = exchange->view;

    int r = tickets_load(view, records, &view->error);
    EACH (ticket, records->tickets, records->n_tickets)
        if (is_of_user(exchange, account, ticket->uid, ticket->user))
            strv_add(view->pool, ids, ticket->id);
    EACH_GRANT (grant, records)
        if (has_leases(grant->source) && is_of_user(exchange, account, grant->uid, grant->user))
            strv_add(view->pool, ids, grant->id);
    if (!ids->n && !has_leases(view->node.source))
        return fail_no_leases(view, scheduler_info(view->node.source)->to_release);
    if (!ids->n && exchange->call.user && !account->name)
        return fail(&view->error, ENOENT, "there is no user '%.60s'", exchange->call.user);
    return r;
}

/* All under one lock, or the end of one run would start the next. */
static int take_back(struct release *release, const struct account *account)
{
    struct exchange *exchange = release->exchange;
    struct view *view = exchange->view;
    AUTO_FD int lock = booking_begin(view, &release->records);
    struct strv ids = {0};

    int r = lock < 0 || exchange->call.id || exchange->call.all
                ? lock
                : choose_lease(exchange, &release->records);
    if (r >= 0 && exchange->call.all)
        r = list_all(release, account, &ids);
    else if (r >= 0)
        ids = split(view->pool, exchange->call.id, ",");
    EACH (id, ids.at, r < 0 ? 0 : ids.n) {
        if (withdraw_or_mark(release, *id) < 0)
            strv_add(view->pool, &release->problems, pool_strdup(view->pool, view->error.text));
        else
            strv_add(view->pool, &release->released, *id);
    }
    return r;
}

int method_release(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    const char *by = exchange->caller->uid == 0 ? "released by root" : "released by its user";
    struct release release = {
        .exchange = exchange,
        .reason = call->service        ? "its login failed"
                  : call->request.note ? pool_printf(view->pool, "%s: %s", by, call->request.note)
                                       : by};
    struct account account = {0};

    if (call->all && call->user)
        (void)exchange_account(exchange, &account);
    (void)leases_restore(view, false);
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
    if (release.problems.n && !release.released.n)
        return fail(&view->error, ENOENT, "%s", release.problems.at[0]);
    exchange->reply.id = strv_join(view->pool, &release.released, ",");
    exchange->reply.problems = release.problems;
    return 0;
}
