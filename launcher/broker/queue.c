#include "launcher/broker/queue.h"

#include <inttypes.h>

#include "launcher/broker/books.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/survey.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define MOST_NAMED 3
#define USER_REQUESTS_LIMIT 64 /* leases and tickets together */
#define QUEUE_LIMIT 1024

struct counter {
    int64_t last;
};

static const struct field counter_fields[] = {FIELD("Last", struct counter, last)};
static const struct row_type counter_row = ROW_TYPE("Counter", struct counter, counter_fields);

/* One walk down the queue. */
struct round {
    struct broker *broker;
    struct census *census;
    struct ledger ledger;
    bool scanned; /* for strays */
    struct holders strays;
};

int booking_begin(struct broker *broker, struct census *ret)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_NODE, 0);

    if (lock < 0)
        return lock;
    broker_refresh(broker);
    int r = census_load(&broker->store, ret, &broker->error);
    EACH (holdings, ret->users, ret->n_users) {
        if (r < 0 || !holdings->damaged_ids.n)
            continue;
        r = fence_sync(broker, holdings->uid, 0);
        if (r >= 0)
            r = store_load_holdings(&broker->store, holdings->uid, holdings, &broker->error);
    }
    return r < 0 ? r : take_fd(&lock);
}

int booking_add(struct broker *broker, struct census *census, struct grant *grant)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, grant->uid);

    grant->state = GRANT_BOOKED;
    grant->recorded = monotonic_usec();
    int r = lock < 0 ? lock : grant_publish(broker, grant);
    if (r < 0)
        return r;

    struct holdings *holdings = census_user(broker->pool, census, grant->uid);
    *PUSH(broker->pool, holdings->grants, holdings->n_grants) = *grant;
    return 0;
}

static int64_t lease_number(const char *id)
{
    int64_t number = 0;

    (void)parse_number(after_prefix(id, "L"), INT64_MAX - 1, &number);
    return number;
}

int booking_next_id(struct broker *broker, const struct census *census, const char **ret)
{
    const char *path = broker_path(broker, "counter");
    struct counter counter;

    if (row_load(broker->pool, path, &counter_row, &counter, &broker->error) < 0)
        counter.last = 0;
    EACH_GRANT (grant, census)
        counter.last = max_of(counter.last, lease_number(grant->id));
    EACH (ticket, census->tickets, census->n_tickets)
        counter.last = max_of(counter.last, lease_number(ticket->id));
    *ret = pool_printf(broker->pool, "L%" PRId64, ++counter.last);
    return row_save(broker->pool, path, &counter_row, &counter, &broker->error);
}

bool lease_is_abandoned(struct broker *broker, const struct grant *lease, pid_t *ret_witness)
{
    struct pids pids = {0};

    *ret_witness = 0;
    if (lease->kind != GRANT_RUN && lease->kind != GRANT_LOGIN)
        return false;
    if (process_alive(lease->asker)) {
        *ret_witness = lease->asker.pid;
        return false;
    }

    struct scopes scopes = scopes_alive(broker, lease->uid);
    bool populated = false;
    EACH (scope, scopes.at, scopes.n) {
        if (!strv_has(&scope->grants, lease->id))
            continue;
        populated = true;
        pids_in_cgroup(broker->pool, cgroup_of_user(broker->pool, lease->uid, scope->unit), &pids);
    }
    *ret_witness = pids.n ? pids.at[0] : 0;
    return !populated;
}

int queue_check_room(const struct census *census, uid_t uid, struct error *error)
{
    size_t own = 0;

    EACH_GRANT (grant, census)
        own += grant->uid == uid;
    EACH (ticket, census->tickets, census->n_tickets)
        own += ticket->uid == uid;
    if (own >= USER_REQUESTS_LIMIT)
        return fail(error, EMFILE, "you are at the limit of %d leases and waiting requests",
                    USER_REQUESTS_LIMIT);
    if (census->n_tickets >= QUEUE_LIMIT)
        return fail(error, ENFILE, "the queue is at its limit of %d requests", QUEUE_LIMIT);
    return 0;
}

int ticket_demand(struct pool *pool, const struct ledger *ledger, const struct ticket *ticket,
                  struct demand *ret, struct error *error)
{
    int r = demand_of_request(pool, &ticket->request, ret, error);

    if (r >= 0 && ticket->quota)
        r = wants_parse(pool, ticket->quota, &ret->quota, error);
    return r < 0 ? r : demand_check(pool, ledger, ret, error);
}

static bool is_wanted(const struct round *round, const struct demand *demand,
                      const struct gres *gres)
{
    EACH (want, demand->wants.at, demand->wants.n)
        if (want->count && want_matches(&round->ledger.inventory->gres, want, gres))
            return idset_empty(&demand->indexes) || idset_has(&demand->indexes, gres->index);
    return false;
}

static bool wants_a_device(const struct gres_list *list, const struct demand *demand)
{
    EACH (want, demand->wants.at, demand->wants.n)
        EACH (gres, list->at, list->n)
            if (gres->files.n && want_matches(list, want, gres))
                return true;
    return false;
}

/* The scan reads every process, so it waits for the first request that needs it. */
static void find_strays(struct round *round, const struct demand *demand)
{
    struct broker *broker = round->broker;

    if (round->scanned || !wants_a_device(&broker->inventory.gres, demand))
        return;
    round->strays = holders_stray(broker->pool, &broker->node, round->census);
    round->scanned = true;
}

static bool holds_part_of(const struct holder *holder, const struct gres *gres)
{
    EACH_STRING (file, gres->files)
        if (strv_has(&holder->files, *file))
            return true;
    return false;
}

/* The ledger as this user sees it: what another user's process has open is closed. */
static struct ledger ledger_for(const struct round *round, uid_t uid)
{
    const struct gres_list *list = &round->ledger.inventory->gres;
    struct ledger ledger = round->ledger;

    ledger.closed = pool_alloc(round->broker->pool, list->n, sizeof(bool));
    for (size_t i = 0; i < list->n; i++) {
        ledger.closed[i] = round->ledger.closed[i];
        EACH (stray, round->strays.at, round->strays.n)
            ledger.closed[i] |= stray->uid != uid && holds_part_of(stray, &list->at[i]);
    }
    return ledger;
}

static struct strv list_obstacles(const struct round *round, const struct ticket *ticket,
                                  const struct demand *demand)
{
    const struct gres_list *list = &round->ledger.inventory->gres;
    struct pool *pool = round->broker->pool;
    struct strv obstacles = {0};

    EACH_GRANT (grant, round->census)
        EACH (gres, grant->gres, grant->n_gres)
            if (obstacles.n <= MOST_NAMED && is_wanted(round, demand, gres))
                strv_add_new(pool, &obstacles,
                             pool_printf(pool, "%s (%s)", grant->user, grant->id));
    EACH (stray, round->strays.at, round->strays.n)
        EACH (gres, list->at, list->n)
            if (stray->uid != ticket->uid && is_wanted(round, demand, gres) &&
                holds_part_of(stray, gres))
                strv_add_new(pool, &obstacles,
                             pool_printf(pool, "process %d (%s) without a lease",
                                         stray->process.id.pid, stray->process.name));
    return obstacles;
}

static const char *describe_wait(const struct round *round, const struct ticket *ticket,
                                 const struct demand *demand, enum shortage shortage)
{
    struct pool *pool = round->broker->pool;
    const char *asked = request_describe(pool, &ticket->request);

    if (shortage == SHORT_OF_QUOTA)
        return pool_printf(pool, "%s, until one of your own leases ends (MaxGRES=%s)", asked,
                           ticket->quota);
    if (shortage == SHORT_OF_CORES)
        return pool_printf(pool, "%scores for %s",
                           demand->binding == BINDING_ENFORCE ? "bound " : "", asked);

    struct strv obstacles = list_obstacles(round, ticket, demand);
    bool more = obstacles.n > MOST_NAMED;
    if (!obstacles.n)
        return pool_printf(pool, "%s, which other leases or earlier requests need", asked);
    obstacles.n = more ? MOST_NAMED : obstacles.n;
    return pool_printf(pool, "%s, held by %s%s", asked, strv_join(pool, &obstacles, ", "),
                       more ? " and others" : "");
}

static int book(struct round *round, const struct ticket *ticket,
                const struct allocation *allocation)
{
    struct broker *broker = round->broker;
    int64_t now = time(NULL);
    struct grant lease = {
        .id = ticket->id,
        .uid = ticket->uid,
        .user = ticket->user,
        .kind = ticket->kind,
        .memory = ticket->request.memory,
        .start = now,
        .end = ticket->request.time ? now + ticket->request.time : 0,
        .note = ticket->request.note,
        .max_time = ticket->max_time,
        .idle_time = ticket->idle_time,
        .last_used = now,
        .asker = ticket->asker,
        .token = ticket->token,
    };

    allocation_fill(broker->pool, &broker->inventory, allocation, &lease);
    int r = booking_add(broker, round->census, &lease);
    if (r >= 0)
        ledger_book(&round->ledger, &lease);
    return r;
}

/* Keeping GRES idle for a request that its own user's leases block would let one user stop all. */
static bool waits_for_own_user(struct round *round, const struct holdings *own,
                               const struct demand *demand)
{
    struct ledger ledger = ledger_new(round->broker->pool, round->ledger.inventory);
    struct allocation unused;

    ledger.kept = round->ledger.kept;
    EACH (grant, own->grants, own->n_grants)
        ledger_book(&ledger, grant);
    return own->n_grants &&
           allocate(round->broker->pool, &ledger, demand, &unused) != SHORT_OF_NOTHING;
}

/* Returns 1 if it got its lease; otherwise the ticket says why not. */
static int serve(struct round *round, struct ticket *ticket)
{
    struct broker *broker = round->broker;
    const struct holdings *own = census_user(broker->pool, round->census, ticket->uid);
    struct allocation allocation;
    struct demand demand;
    struct error never;

    /* The inventory can shrink while a request waits. */
    if (ticket_demand(broker->pool, &round->ledger, ticket, &demand, &never) < 0) {
        ticket->refusal = pool_strdup(broker->pool, never.text);
        return 0;
    }
    EACH (grant, own->grants, own->n_grants)
        EACH (gres, grant->gres, grant->n_gres)
            quota_spend(&broker->inventory.gres, &demand.quota, gres, gres->count);

    find_strays(round, &demand);
    struct ledger ledger = ledger_for(round, ticket->uid);
    enum shortage shortage = allocate(broker->pool, &ledger, &demand, &allocation);
    if (shortage == SHORT_OF_NOTHING) {
        int r = book(round, ticket, &allocation);
        return r < 0 ? r : 1;
    }
    ticket->waits_for = describe_wait(round, ticket, &demand, shortage);
    if (!waits_for_own_user(round, own, &demand))
        ledger_await(&round->ledger, &demand, shortage);
    return 0;
}

static bool ticket_changed(const struct ticket *a, const struct ticket *b)
{
    return a->place != b->place || !streq(a->waits_for, b->waits_for) ||
           !streq(a->refusal, b->refusal);
}

int queue_advance(struct broker *broker, struct census *census, const char *unsaved)
{
    struct round round = {
        .broker = broker, .census = census, .ledger = survey_ledger(broker, census)};
    size_t kept = 0;
    int place = 0;

    EACH (before, census->tickets, census->n_tickets) {
        struct ticket ticket = *before;
        /* A crash between writing the lease and removing the ticket leaves both. */
        int done = !process_alive(ticket.asker) || census_find(census, ticket.id);
        if (!done && !ticket.refusal)
            done = serve(&round, &ticket);
        if (done < 0)
            return done;
        if (done) {
            (void)unlink(ticket_path(&broker->store, ticket.id));
            continue;
        }
        ticket.place = ticket.refusal ? 0 : ++place;
        if (ticket_changed(before, &ticket) && !streq(ticket.id, unsaved))
            (void)ticket_save(&broker->store, &ticket, &broker->error);
        census->tickets[kept++] = ticket;
    }
    census->n_tickets = kept;

    int r = survey_shared_cores(broker, census);
    return r < 0 ? r : place && round.strays.n;
}
