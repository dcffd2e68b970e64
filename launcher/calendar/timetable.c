#include "launcher/calendar/timetable.h"

#include <inttypes.h>

#include "launcher/calendar/yielding.h"
#include "launcher/state/terms.h"
#include "pam_gres/base/quantity.h"

static void add_seat(const struct timetable *timetable, struct seats *seats, size_t position,
                     int64_t count, int64_t gpu_share)
{
    const struct gres *entry = &timetable->idle.inventory->gres.at[position];

    *PUSH(timetable->pool, seats->at, seats->n) =
        (struct seat){(int)position, count, gpu_share && gres_is_whole_gpu(entry) ? gpu_share : 0};
}

struct seats seats_of_counts(const struct timetable *timetable, const int64_t *counts,
                             int64_t gpu_share)
{
    struct seats seats = {0};

    for (size_t i = 0; i < timetable->idle.inventory->gres.n; i++)
        if (counts[i])
            add_seat(timetable, &seats, i, counts[i], gpu_share);
    return seats;
}

/* POSITION*COUNT, joined by '+'. */
void booking_note_seats(struct pool *pool, const struct seating *seating)
{
    struct text text = {.pool = pool};

    EACH (seat, seating->seats.at, seating->seats.n) {
        text_separate(&text, "+");
        text_add(&text, "%d*%" PRId64, seat->position, seat->count);
    }
    seating->booking->seats = text_get(&text);
    seating->booking->row = NULL;
}

static struct seats parse_seats(const struct timetable *timetable, const struct booking *booking)
{
    const char *cursor = or_else(booking->seats, "");
    struct seats seats = {0};
    int64_t position, count;

    for (; scan_number(&cursor, &position) && *cursor++ == '*' && scan_number(&cursor, &count);
         cursor += *cursor == '+')
        if ((size_t)position < timetable->idle.inventory->gres.n && count <= INT64_MAX >> 16)
            add_seat(timetable, &seats, (size_t)position, count, booking->gpu_share);
    return seats;
}

bool seats_equal(struct seats a, struct seats b)
{
    for (size_t i = 0; a.n == b.n && i < a.n; i++)
        if (a.at[i].position != b.at[i].position || a.at[i].count != b.at[i].count)
            return false;
    return a.n == b.n;
}

bool timetable_note_seats(const struct timetable *before, const struct timetable *plan)
{
    const struct seating *old = before->seatings, *end = old + before->n_seatings;
    bool any = false;

    EACH (seating, plan->seatings, plan->n_seatings) {
        while (old < end && old->booking != seating->booking)
            old++;
        if (seating->is_out || (old < end && seats_equal(seating->seats, old->seats)))
            continue;
        booking_note_seats(plan->pool, seating);
        any = true;
    }
    return any;
}

static struct seats seats_of_lease(const struct timetable *timetable, const struct grant *lease)
{
    const struct inventory *inventory = timetable->idle.inventory;
    struct seats seats = {0};

    EACH (held, lease->gres, lease->n_gres) {
        int position = held->withheld ? -1 : inventory_position(inventory, held);
        if (position >= 0)
            add_seat(timetable, &seats, (size_t)position, held->count, held->share);
        for (size_t i = 0; i < inventory->gres.n; i++)
            if (inventory_entry_collides(inventory, &inventory->gres.at[i], held))
                add_seat(timetable, &seats, i, inventory->gres.at[i].count, 0);
    }
    return seats;
}

static struct claim claim_of_lease(const struct timetable *timetable, const struct grant *lease,
                                   int64_t grace)
{
    int64_t now = timetable->now;
    int64_t stop = lower_limit(lease->end, lease->state == GRANT_ENDING ? now
                                           : lease->yields ? yielder_soonest_stop(lease, now)
                                                           : 0);
    int64_t until = stop ? max_of(stop + grace, now + 1) : NEVER;

    return (struct claim){.lease = lease,
                          .uid = lease->uid,
                          .seats = seats_of_lease(timetable, lease),
                          .memory = lease->memory,
                          .until = until,
                          .promised = lease->yields || lease->state == GRANT_ENDING
                                          ? 0
                                          : lower_limit(until, lease->promised),
                          .is_free_of_quota = lease->yields};
}

/* A driver that is away, as at a boot, is no reason to give up next week's plan. */
static void close_outages(struct timetable *timetable, const struct outage *outages)
{
    for (size_t i = 0; i < timetable->idle.inventory->gres.n; i++)
        timetable->idle.closed[i] = outages[i].kind && outages[i].kind != OUTAGE_UNUSABLE;
}

struct timetable timetable_of(struct view *view, const struct all_records *records,
                              const struct calendar *calendar, const struct outage *outages,
                              int64_t now)
{
    struct timetable timetable = {
        .pool = view->pool,
        .idle = ledger_new(view->pool, &view->inventory),
        .is_advisory = view->policy.everyone.of[SET_GPU_MEMORY].value == GPU_MEMORY_ADVISORY,
        .now = now,
        .maintenance = calendar->maintenance,
        .seatings = pool_alloc(view->pool, calendar->n_bookings, sizeof(struct seating))};

    if (outages)
        close_outages(&timetable, outages);
    EACH (user, records->users, outages ? records->n_users : 0) {
        int64_t grace = user->n_grants ? terms_load(view, user->uid).grace : 0;
        EACH (lease, user->grants, user->n_grants)
            *PUSH(view->pool, timetable.leases, timetable.n_leases) =
                claim_of_lease(&timetable, lease, grace);
    }
    EACH (booking, calendar->bookings, calendar->n_bookings)
        if (booking->end > now)
            timetable.seatings[timetable.n_seatings++] =
                (struct seating){.booking = booking,
                                 .seats = parse_seats(&timetable, booking),
                                 .is_out = booking->trouble};
    return timetable;
}

unsigned timetable_hardware(const struct timetable *timetable)
{
    const struct gres_list *list = &timetable->idle.inventory->gres;
    unsigned hash = timetable->is_advisory;

    EACH (gres, list->at, list->n)
        hash = hash_text(hash, pool_printf(timetable->pool, "%s %s %d %" PRId64 " %" PRId64 " %d",
                                           gres->name, or_else(gres->type, ""), gres->index,
                                           gres->count, gres->room, gres->keeping));
    return hash;
}

struct timetable timetable_copy(struct pool *pool, const struct timetable *timetable)
{
    struct timetable copy = *timetable;

    copy.pool = pool;
    copy.leases = pool_alloc(pool, copy.n_leases + 1, sizeof(*copy.leases));
    copy.seatings = pool_alloc(pool, copy.n_seatings + 1, sizeof(*copy.seatings));
    for (size_t i = 0; i < copy.n_leases; i++) {
        copy.leases[i] = timetable->leases[i];
        copy.leases[i].is_new = false;
    }
    for (size_t i = 0; i < copy.n_seatings; i++) {
        const struct seating *old = &timetable->seatings[i];
        copy.seatings[i] = (struct seating){old->booking, old->seats, .is_out = old->is_out};
    }
    return copy;
}

void timetable_add_booking(struct timetable *copy, struct booking *booking)
{
    struct seating *slot = copy->seatings + copy->n_seatings++;

    for (; slot > copy->seatings && slot[-1].booking->begin > booking->begin; slot--)
        *slot = slot[-1];
    *slot = (struct seating){.booking = booking, .is_new = true};
}

void timetable_remove_booking(struct timetable *copy, const struct booking *booking)
{
    size_t kept = 0;

    EACH (seating, copy->seatings, copy->n_seatings)
        if (seating->booking != booking)
            copy->seatings[kept++] = *seating;
    copy->n_seatings = kept;
}

struct claim claim_of_seating(struct seating *seating)
{
    const struct booking *booking = seating->booking;

    return (struct claim){.seating = seating,
                          .uid = booking->uid,
                          .seats = seating->seats,
                          .memory = booking->memory,
                          .until = booking->end,
                          .promised = booking->end,
                          .is_free_of_quota = booking->by_root,
                          .is_new = seating->is_new};
}

void ledger_add_claim(struct ledger *ledger, const struct claim *claim)
{
    EACH (seat, claim->seats.at, claim->seats.n) {
        const struct gres *entry = &ledger->inventory->gres.at[seat->position];
        if (entry->no_consume)
            continue;
        ledger->used[seat->position] += seat->count;
        ledger->room[seat->position] -= seat->share ? seat->share + CONTEXT_OVERHEAD : entry->room;
    }
    ledger->memory_free -= claim->memory;
}

void ledger_open_only(struct ledger *ledger, struct seats seats)
{
    for (size_t i = 0; i < ledger->inventory->gres.n; i++) {
        bool is_seat = false;
        EACH (seat, seats.at, seats.n)
            is_seat |= (size_t)seat->position == i;
        ledger->closed[i] |= !is_seat;
    }
}

struct ledger timetable_ledger_at(const struct timetable *timetable, int64_t time,
                                  const struct booking *except, bool as_promised)
{
    struct ledger ledger = ledger_copy(timetable->pool, &timetable->idle);

    EACH (claim, timetable->leases, timetable->n_leases)
        if ((as_promised ? claim->promised : claim->until) > time &&
            !(claim->lease && claim->lease->yields))
            ledger_add_claim(&ledger, claim);
    EACH (seating, timetable->seatings, timetable->n_seatings) {
        const struct booking *booking = seating->booking;
        struct claim claim = claim_of_seating(seating);
        if (booking->begin > time)
            break;
        if (booking->end > time && booking != except && !seating->is_out)
            ledger_add_claim(&ledger, &claim);
    }
    return ledger;
}

int64_t timetable_next_end(const struct timetable *timetable, int64_t time)
{
    int64_t next = NEVER;

    EACH (claim, timetable->leases, timetable->n_leases)
        next = claim->until > time ? min_of(next, claim->until) : next;
    EACH (seating, timetable->seatings, timetable->n_seatings)
        if (!seating->is_out && seating->booking->begin <= time && seating->booking->end > time)
            next = min_of(next, seating->booking->end);
    return next;
}

struct demand booking_demand(const struct timetable *timetable, const struct booking *booking)
{
    struct request request = booking_request(booking);
    struct error checked_before;
    struct demand demand;

    (void)demand_of_request(timetable->pool, &request, &demand, &checked_before);
    if (booking->quota)
        (void)wants_parse(timetable->pool, booking->quota, &demand.quota, &checked_before);
    demand.is_advisory = timetable->is_advisory;
    demand.cpus_may_share = true;
    return demand;
}
