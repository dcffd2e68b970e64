/* The Extend and Release methods. */
#include "launcher/broker/books.h"
#include "launcher/broker/ending.h"
#include "launcher/broker/methods.h"
#include "launcher/broker/queue.h"
#include "pam_gres/base/quantity.h"

static bool may_amend(const struct exchange *exchange, uid_t owner)
{
    return exchange->caller->uid == 0 || exchange->caller->uid == owner;
}

/* Grants from before Scheduler= was changed can be amended like leases: nothing else would. */
static int find_lease(struct exchange *exchange, const struct census *census, const char *instead,
                      struct grant *ret)
{
    struct broker *broker = exchange->broker;
    const struct grant *grant = census_find(census, exchange->call.id);

    if (instead && (!grant || grant->source == broker->node.source))
        return fail_no_leases(broker, instead);
    if (!grant)
        return fail(&broker->error, ENOENT, "there is no lease %s on %s; see gres status",
                    exchange->call.id, broker->node.name);
    if (!may_amend(exchange, grant->uid))
        return fail(&broker->error, EPERM, "%s %s is %s's, not yours", grant_noun(grant), grant->id,
                    grant->user);
    *ret = *grant;
    return 0;
}

static int longest_time(struct exchange *exchange, const struct grant *lease, int64_t *ret)
{
    struct settings settings;
    struct account account;

    *ret = 0;
    if (exchange->caller->uid == 0)
        return 0;
    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = broker_settings(exchange->broker, &account, NULL, NULL, &settings);
    if (r < 0)
        return r;
    /* A login's limit may come from a Service= or From= line, which only that login matched. */
    *ret = lease->kind == GRANT_LOGIN ? lease->max_time : settings.of[SET_MAX_TIME].value;
    return r;
}

static int extend(struct exchange *exchange, struct grant *lease, int64_t longest)
{
    struct broker *broker = exchange->broker;
    int64_t more = exchange->call.request.time;
    AUTO_FD int lock = grant_lock(broker, lease);

    if (lock < 0)
        return lock;
    if (!lease->end)
        return fail(&broker->error, EINVAL, "lease %s has no time limit to extend", lease->id);

    int64_t room = max_of(longest - (lease->end - lease->start), 0);
    if (longest && more > room)
        return fail(&broker->error, ERANGE, "MaxTime=%s caps the total: lease %s can have %s more",
                    format_duration(broker->pool, longest), lease->id,
                    room ? format_duration(broker->pool, room) : "no");
    lease->end += more;
    exchange->reply.id = lease->id;
    exchange->reply.notice = grant_describe(broker->pool, lease, time(NULL));
    return store_save_grant(&broker->store, lease, &broker->error);
}

int method_extend(struct exchange *exchange)
{
    struct broker *broker = exchange->broker;
    struct census census;
    struct grant lease = {0};
    int64_t longest;

    if (!exchange->call.id || !exchange->call.request.time)
        return fail(&broker->error, EINVAL, "extending takes a lease and a time");
    int r = census_load(&broker->store, &census, &broker->error);
    if (r >= 0)
        r = find_lease(exchange, &census, source_ops(broker->node.source)->to_extend, &lease);
    if (r >= 0)
        r = longest_time(exchange, &lease, &longest);
    return r < 0 ? r : extend(exchange, &lease, longest);
}

/* With no id: the lease that the caller is in, else the caller's only one. */
static int choose_lease(struct exchange *exchange, struct census *census)
{
    struct broker *broker = exchange->broker;
    const struct holdings *own = census_user(broker->pool, census, exchange->caller->uid);
    struct strv inside = exchange_own_grants(exchange, own->uid), ids = {0};

    EACH (grant, own->grants, own->n_grants)
        if (grant->source == SOURCE_LOCAL && grant->state != GRANT_ENDING)
            strv_add(broker->pool, &ids, grant->id);
    if (inside.n == 1 && strv_has(&ids, inside.at[0]))
        ids = inside;
    if (ids.n == 1) {
        exchange->call.id = ids.at[0];
        return 0;
    }
    if (ids.n)
        return fail(&broker->error, EINVAL, "you have several leases; name one of %s",
                    strv_join(broker->pool, &ids, ", "));
    if (broker->node.source != SOURCE_LOCAL)
        return fail_no_leases(broker, source_ops(broker->node.source)->to_release);
    return fail(&broker->error, ENOENT, "you have no lease on %s", broker->node.name);
}

/* Returns 1 if the id was that of a waiting request, which is now out of the queue. */
static int withdraw_or_find(struct exchange *exchange, const char *reason, struct grant *ret)
{
    struct broker *broker = exchange->broker;
    struct census census;
    AUTO_FD int lock = booking_begin(broker, &census);

    int r = lock < 0 || exchange->call.id ? lock : choose_lease(exchange, &census);
    if (r < 0)
        return r;
    exchange->reply.id = exchange->call.id;
    EACH (ticket, census.tickets, census.n_tickets) {
        if (!streq(ticket->id, exchange->call.id) || census_find(&census, ticket->id))
            continue;
        if (!may_amend(exchange, ticket->uid))
            return fail(&broker->error, EPERM, "request %s is %s's, not yours", ticket->id,
                        ticket->user);
        ticket->refusal = pool_printf(broker->pool, "request %s was %s", ticket->id, reason);
        r = ticket_save(&broker->store, ticket, &broker->error);
        return r < 0 ? r : 1;
    }
    return find_lease(exchange, &census, source_ops(broker->node.source)->to_release, ret);
}

int method_release(struct exchange *exchange)
{
    const char *reason = exchange->caller->uid == 0 ? "released by root" : "released by its user";
    struct grant lease = {0};

    int r = withdraw_or_find(exchange, reason, &lease);
    if (r != 0)
        return r;
    /* The module's own login is in the lease's scope and has yet to tell its user why it fails. */
    if (exchange->call.service)
        return grant_mark_ending(exchange->broker, &lease, "its login failed");
    return grant_end(exchange->broker, &lease, reason);
}
