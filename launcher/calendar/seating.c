#include "launcher/calendar/seating.h"

#include <stdlib.h>

#include "launcher/allocate/pick_gres.h"
#include "launcher/util/fatal_pool.h"

#define MOST_SWEEPS 8
#define ALL_CLAIMS (-1) /* for fill_ledger() */

/* A walk through the bookings in the order of their begins. */
struct sweep {
    struct timetable *timetable;
    struct claim *live; /* at the begin that it has come to */
    size_t n_live;
    struct ledger ledger;
};

static void move_on(struct sweep *sweep, int64_t time)
{
    size_t kept = 0;

    EACH (claim, sweep->live, sweep->n_live)
        if (claim->until > time)
            sweep->live[kept++] = *claim;
    sweep->n_live = kept;
}

/* Only the claims that are promised for longer than `time` count. */
static struct ledger *fill_ledger(struct sweep *sweep, int64_t time)
{
    const struct ledger *idle = &sweep->timetable->idle;
    struct ledger *ledger = &sweep->ledger;

    for (size_t i = 0; i < idle->inventory->gres.n; i++) {
        ledger->used[i] = 0;
        ledger->room[i] = idle->room[i];
        ledger->closed[i] = idle->closed[i];
    }
    ledger->memory_free = idle->memory_free;
    EACH (claim, sweep->live, sweep->n_live)
        if (claim->promised > time)
            ledger_add_claim(ledger, claim);
    return ledger;
}

/* A GPU and its shards are one device. */
static bool is_same_device(const struct gres_list *list, int a, int b)
{
    return a == b || (list->at[a].index == list->at[b].index && gres_is_gpu(&list->at[a]) &&
                      gres_is_gpu(&list->at[b]));
}

bool seat_is_free(const struct ledger *ledger, const struct seat *seat)
{
    const struct gres_list *list = &ledger->inventory->gres;
    int at = seat->position;

    for (int other = 0; other < (int)list->n; other++)
        if (ledger->used[other] && other != at && is_same_device(list, at, other))
            return false;
    return !ledger->closed[at] &&
           (seat->share ? ledger->room[at] >= seat->share + CONTEXT_OVERHEAD
                        : ledger->used[at] + seat->count <= list->at[at].count);
}

/* Returns whether the quota covered them. */
static bool spend_seats(const struct gres_list *list, struct wants *quota, struct seats seats)
{
    bool covers = true;

    EACH (seat, seats.at, quota->n ? seats.n : 0) {
        struct gres held = gres_held(&list->at[seat->position], seat->count, seat->share);
        covers &= quota_left(list, quota, &held) >= seat->count;
        quota_spend(list, quota, &held);
    }
    return covers;
}

/* With what its user's other claims leave of the quota. */
static struct demand demand_beside_own(const struct sweep *sweep, const struct booking *booking)
{
    struct demand demand = booking_demand(sweep->timetable, booking);

    demand.binding = BINDING_DISABLE;
    EACH (claim, sweep->live, sweep->n_live)
        if (claim->uid == booking->uid && !claim->is_free_of_quota)
            (void)spend_seats(&sweep->ledger.inventory->gres, &demand.quota, claim->seats);
    return demand;
}

/* Whether something has come to share its GPU or the memory. It then counts on nothing else to go.
 */
static bool has_new_neighbour(const struct sweep *sweep, const struct seating *seating)
{
    EACH (claim, sweep->live, sweep->n_live)
        if ((claim->is_new || (claim->seating && claim->seating->has_moved)) &&
            ((claim->memory && seating->booking->memory) ||
             seats_overlap(&sweep->ledger.inventory->gres, claim->seats, seating->seats)))
            return true;
    return false;
}

static bool can_keep_seats(struct sweep *sweep, const struct seating *seating)
{
    const struct booking *booking = seating->booking;
    const struct ledger *ledger = fill_ledger(
        sweep, has_new_neighbour(sweep, seating) ? ALL_CLAIMS
                                                 : max_of(booking->begin, sweep->timetable->now));
    bool can = seating->seats.n && (!booking->memory || booking->memory <= ledger->memory_free);

    EACH (seat, seating->seats.at, seating->seats.n)
        can = can && seat_is_free(ledger, seat);
    /* Only what is new can be refused for the quota. */
    EACH (claim, sweep->live, can && booking->quota ? sweep->n_live : 0) {
        if (!claim->is_new || claim->is_free_of_quota || claim->uid != booking->uid)
            continue;
        struct demand demand = demand_beside_own(sweep, booking);
        return spend_seats(&ledger->inventory->gres, &demand.quota, seating->seats);
    }
    return can;
}

static enum shortage pick_seats(struct sweep *sweep, struct seating *seating)
{
    FATAL_POOL(scratch);
    const struct timetable *timetable = sweep->timetable;
    struct demand demand = demand_beside_own(sweep, seating->booking);
    struct ledger *ledger = fill_ledger(sweep, ALL_CLAIMS);
    const int64_t *counts = NULL;

    for (size_t i = 0; timetable->shunned && i < ledger->inventory->gres.n; i++)
        ledger->closed[i] |= timetable->shunned[i];
    if (seating->avoids) {
        struct demand first = booking_demand(timetable, seating->avoids);
        struct ledger rest = ledger_copy(&scratch, ledger);
        ledger_await(&rest, &first, SHORT_OF_GRES);
        counts = pick_gres(&scratch, &rest, &demand, demand.quota);
    }
    if (!counts)
        counts = pick_gres(&scratch, ledger, &demand, demand.quota);
    if (!counts)
        return demand.quota.n && pick_gres(&scratch, ledger, &demand, (struct wants){0})
                   ? SHORT_OF_QUOTA
                   : SHORT_OF_GRES;
    if (demand.memory && demand.memory > ledger->memory_free)
        return SHORT_OF_MEMORY;
    seating->seats = seats_of_counts(timetable, counts, demand.gpu_share);
    seating->has_moved = true;
    return SHORT_OF_NOTHING;
}

bool seats_overlap(const struct gres_list *list, struct seats a, struct seats b)
{
    EACH (one, a.at, a.n)
        EACH (other, b.at, b.n)
            if (is_same_device(list, one->position, other->position))
                return true;
    return false;
}

static const struct claim *new_lease(const struct sweep *sweep)
{
    EACH (claim, sweep->live, sweep->n_live)
        if (claim->is_new && !claim->seating)
            return claim;
    return NULL;
}

static enum shortage seat_one(struct sweep *sweep, struct seating *seating)
{
    const struct claim *lease = new_lease(sweep);
    bool is_due = seating->booking->begin <= sweep->timetable->now;

    /* Else the GPU that it lacks could come back in time, and the others be gone. */
    if (seating->is_out)
        return lease && !is_due &&
                       seats_overlap(&sweep->ledger.inventory->gres, lease->seats, seating->seats)
                   ? SHORT_OF_GRES
                   : SHORT_OF_NOTHING;
    if (can_keep_seats(sweep, seating))
        return SHORT_OF_NOTHING;
    /* One that is due is ahead of every request, and makes room for none. */
    return lease && is_due ? SHORT_OF_GRES : pick_seats(sweep, seating);
}

static struct misfit seat_each(struct sweep *sweep)
{
    struct timetable *timetable = sweep->timetable;

    for (sweep->n_live = 0; sweep->n_live < timetable->n_leases; sweep->n_live++)
        sweep->live[sweep->n_live] = timetable->leases[sweep->n_live];
    EACH (seating, timetable->seatings, timetable->n_seatings) {
        if (seating->booking->end <= timetable->now)
            continue;
        move_on(sweep, max_of(seating->booking->begin, timetable->now));
        enum shortage shortage = seat_one(sweep, seating);
        if (shortage)
            return (struct misfit){seating->booking, shortage};
        if (!seating->is_out)
            sweep->live[sweep->n_live++] = claim_of_seating(seating);
    }
    return (struct misfit){0};
}

/* One that takes any type may sit on the only GPU of the misfit's; shares may be spread out. */
static bool unseat_rivals(const struct sweep *sweep, const struct booking *misfit)
{
    bool any = false;

    EACH (claim, sweep->live, sweep->n_live) {
        struct seating *rival = claim->seating;
        if (!rival || rival->avoids == misfit ||
            (rival->booking->begin <= sweep->timetable->now && !rival->is_new))
            continue;
        rival->avoids = misfit;
        rival->seats = (struct seats){0};
        any = true;
    }
    return any;
}

struct misfit timetable_seat(struct timetable *copy)
{
    FATAL_POOL(scratch);
    struct sweep sweep = {
        copy, pool_alloc(&scratch, copy->n_leases + copy->n_seatings, sizeof(struct claim)),
        .ledger = ledger_copy(&scratch, &copy->idle)};
    struct misfit misfit = seat_each(&sweep);

    for (int i = 1; misfit.booking && i < MOST_SWEEPS && unseat_rivals(&sweep, misfit.booking); i++)
        misfit = seat_each(&sweep);
    return misfit;
}

bool booking_could_use(const struct timetable *timetable, const struct booking *booking,
                       struct seats seats)
{
    struct ledger ledger = ledger_new(timetable->pool, timetable->idle.inventory);
    struct demand demand = booking_demand(timetable, booking);

    ledger_await(&ledger, &demand, SHORT_OF_GRES);
    EACH (seat, seats.at, seats.n)
        if (ledger.closed[seat->position])
            return true;
    return false;
}

/* Seats are positions, which mean other GRES in another inventory. */
static void doubt_seats(const struct timetable *timetable, struct seating *seating)
{
    FATAL_POOL(scratch);
    struct ledger ledger = ledger_new(&scratch, timetable->idle.inventory);
    struct demand demand = booking_demand(timetable, seating->booking);

    ledger_open_only(&ledger, seating->seats);
    const int64_t *counts = pick_gres(&scratch, &ledger, &demand, (struct wants){0});
    seating->seats =
        counts ? seats_of_counts(timetable, counts, demand.gpu_share) : (struct seats){0};
}

static int64_t made(const struct seating *seating)
{
    return lease_number(seating->booking->id);
}

/* Of the misfit and those that are in its way. */
static struct seating *latest_made(const struct timetable *timetable, struct misfit misfit)
{
    int64_t time = max_of(misfit.booking->begin, timetable->now);
    struct seating *latest = timetable->seatings;

    while (latest->booking != misfit.booking)
        latest++;
    EACH (seating, timetable->seatings, timetable->n_seatings) {
        const struct booking *booking = seating->booking;
        if (!seating->is_out && made(seating) > made(latest) && booking->begin <= time &&
            booking->end > time &&
            (misfit.shortage == SHORT_OF_MEMORY
                 ? booking->memory > 0
                 : !seating->seats.n ||
                       booking_could_use(timetable, misfit.booking, seating->seats)))
            latest = seating;
    }
    return latest;
}

/* A failed trial leaves nothing behind in the timetable's pool. */
static struct misfit try_to_seat(struct timetable *timetable, const struct seating *returning)
{
    FATAL_POOL(scratch);
    struct timetable trial = timetable_copy(&scratch, timetable);

    /* A run that yields may make a booking late, but must not put it out. */
    trial.n_leases = 0;
    EACH (claim, timetable->leases, timetable->n_leases)
        if (!claim->lease->yields)
            trial.leases[trial.n_leases++] = *claim;
    if (returning) {
        struct seating *same = &trial.seatings[returning - timetable->seatings];
        same->is_out = false;
        same->is_new = true;
        /* Its old seats may have been promised to a lease that ends late. */
        same->seats = (struct seats){0};
    }
    struct misfit misfit = timetable_seat(&trial);
    for (size_t i = 0; !misfit.booking && i < trial.n_seatings; i++) {
        struct seats seats = trial.seatings[i].seats, *own = &timetable->seatings[i].seats;
        timetable->seatings[i].is_out = trial.seatings[i].is_out;
        if (seats.at == own->at)
            continue;
        *own = (struct seats){0};
        EACH (seat, seats.at, seats.n)
            *PUSH(timetable->pool, own->at, own->n) = *seat;
    }
    return misfit;
}

static int compare_made(const void *a, const void *b)
{
    return compare_numbers(made(*(struct seating *const *)a), made(*(struct seating *const *)b));
}

void timetable_settle(struct timetable *timetable, bool hardware_is_new, bool readmits)
{
    struct seating **out =
        pool_alloc(timetable->pool, timetable->n_seatings, sizeof(struct seating *));
    size_t n_out = 0;

    EACH (seating, timetable->seatings, hardware_is_new ? timetable->n_seatings : 0)
        if (!seating->is_out)
            doubt_seats(timetable, seating);
    for (struct misfit misfit; (misfit = try_to_seat(timetable, NULL)).booking; readmits = true)
        latest_made(timetable, misfit)->is_out = true;

    EACH (seating, timetable->seatings, readmits ? timetable->n_seatings : 0)
        if (seating->is_out)
            out[n_out++] = seating;
    if (n_out)
        qsort(out, n_out, sizeof(struct seating *), compare_made);
    for (size_t i = 0; i < n_out; i++)
        (void)try_to_seat(timetable, out[i]);
}
