#include "launcher/state/turns.h"

#include <stdlib.h>

#include "launcher/state/own_order.h"
#include "launcher/util/fatal_pool.h"

#define WHOLE 1000                                  /* the weight of one GPU */
#define FADING_TIME (INT64_C(86400) * USEC_PER_SEC) /* past use halves in a day */
#define OVERDUE_SECONDS (INT64_C(12) * 3600)

static const struct field use_fields[] = {
    FIELD("Used", struct past_use, used),
    FIELD("At", struct past_use, at),
    FIELD("LastStart", struct past_use, last_start),
};
const struct row_type past_use_row = RECORD_TYPE("Turns", 1, struct past_use, use_fields);

const char *past_use_path(const struct view *view, uid_t uid)
{
    return state_path(view, pool_printf(view->pool, "turns/%u", uid));
}

struct past_use past_use_load(const struct view *view, uid_t uid)
{
    struct past_use use = {0};

    if (row_load(view->pool, past_use_path(view, uid), &past_use_row, &use, &(struct error){0}) < 0)
        use = (struct past_use){0};
    return past_use_fade(use);
}

struct past_use past_use_fade(struct past_use use)
{
    for (; use.used && monotonic_usec() - use.at >= FADING_TIME / 24; use.at += FADING_TIME / 24)
        use.used -= use.used / 35 + 1;
    use.at = use.used ? use.at : monotonic_usec();
    return use;
}

/* A lease without a GPU counts for a little, so that those take turns as well. */
static int64_t weight_of(const struct grant *lease)
{
    int64_t weight = 0;

    EACH (gres, lease->gres, lease->n_gres)
        if (gres_is_gpu(gres))
            weight += (int64_t)(WHOLE * gres_fraction(gres));
    return max_of(weight, 1);
}

void past_use_add(struct past_use *use, const struct grant *lease)
{
    /* It has only taken what nobody wanted. */
    if (lease->yields)
        return;
    use->used += weight_of(lease) * ((monotonic_usec() - lease->recorded) / 1000 + 1);
    if (!lease->out_of_turn)
        use->last_start = max_of(use->last_start, lease->start);
}

/* The least goes first. */
static int compare_standings(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;
    int order = compare_numbers(a->held, b->held);

    order = order ? order : compare_numbers(a->used, b->used);
    return order ? order : standings_compare_arrival(a, b);
}

/* Each of a user's requests counts as held for those after it, so users alternate. */
static void rank_user(const struct view *view, const struct all_records *records,
                      struct standing *first, size_t count)
{
    uid_t uid = first->waiter->uid;
    struct past_use use = past_use_load(view, uid);
    struct ticket ticket;
    int64_t held = 0;

    EACH_GRANT (grant, records) {
        if (grant->uid != uid || (grant->yields && !first->waiter->yields))
            continue;
        held += weight_of(grant);
        past_use_add(&use, grant);
    }
    EACH (standing, first, count) {
        if (standing->waiter->uid != uid)
            continue;
        standing->held = held;
        standing->used = use.used + 1;
        held += WHOLE;
    }
    /* Else one who holds a GPU all week might never get a second. */
    if (time(NULL) > use.last_start + OVERDUE_SECONDS &&
        ticket_load(&view->store, lease_id(view->pool, first->waiter->number), &ticket,
                    &(struct error){0}) >= 0 &&
        time(NULL) > ticket.since + OVERDUE_SECONDS) {
        first->held = -1;
        first->used = 1;
    }
}

static void order_class(const struct view *view, const struct all_records *records,
                        const struct waiters *waiters, struct waiter *ordered, int64_t *turns)
{
    struct standing *standings = standings_by_arrival(view->pool, waiters);
    bool fair = view->policy.everyone.of[SET_QUEUE].value == QUEUE_FAIR;

    for (size_t i = 0; fair && i < waiters->n; i++)
        if (!standings[i].used)
            rank_user(view, records, &standings[i], waiters->n - i);
    if (fair && waiters->n)
        qsort(standings, waiters->n, sizeof(*standings), compare_standings);
    for (size_t i = 0; i < waiters->n; i++) {
        ordered[i] = *standings[i].waiter;
        turns[i] = standings[i].turn;
    }
}

const int64_t *turns_order(const struct view *view, const struct all_records *records,
                           struct waiters *waiters)
{
    struct waiter *ordered = pool_alloc(view->pool, waiters->n, sizeof(*ordered));
    int64_t *turns = pool_alloc(view->pool, waiters->n, sizeof(*turns));
    struct waiters firm = {waiters->at, 0}, yielding = {0};

    EACH (waiter, waiters->at, waiters->n) {
        if (waiter->yields)
            *PUSH(view->pool, yielding.at, yielding.n) = *waiter;
        else
            firm.at[firm.n++] = *waiter;
    }
    order_class(view, records, &firm, ordered, turns);
    order_class(view, records, &yielding, ordered + firm.n, turns + firm.n);
    waiters->at = ordered;
    return turns;
}
