#include "launcher/calendar/fit.h"

#include "launcher/allocate/allocate.h"
#include "launcher/util/fatal_pool.h"

#define MOST_CHOICES 4
#define MOST_CUTS 8

static struct fit try_choice(const struct timetable *timetable, const struct newcomer *newcomer,
                             const struct allocation *choice)
{
    struct fit fit = {.plan = timetable_copy(timetable->pool, timetable)};
    struct claim *claim = &fit.plan.leases[fit.plan.n_leases++];

    *claim = newcomer->claim;
    claim->promised = claim->until;
    claim->is_new = true;
    if (choice) {
        fit.allocation = *choice;
        claim->seats = seats_of_counts(timetable, choice->counts, choice->gpu_share);
    }
    if (timetable->n_seatings && timetable->seatings->booking->begin < claim->until)
        fit.misfit = timetable_seat(&fit.plan);
    fit.fits = !fit.misfit.booking;
    return fit;
}

static bool choose_beside_seats(const struct timetable *timetable, const struct newcomer *newcomer,
                                struct allocation *ret)
{
    const struct gres_list *list = &timetable->idle.inventory->gres;
    struct ledger ledger = ledger_copy(timetable->pool, newcomer->ledger);
    bool *is_seat = pool_alloc(timetable->pool, list->n, sizeof(bool));
    struct idset gpus = {0};

    EACH (seating, timetable->seatings, timetable->n_seatings) {
        const struct booking *booking = seating->booking;
        if (booking->begin >= newcomer->claim.until)
            break;
        EACH (seat, seating->seats.at, seating->seats.n)
            is_seat[seat->position] |= booking->end > timetable->now &&
                                       (!seating->is_out || booking->begin > timetable->now);
    }
    for (size_t i = 0; i < list->n; i++)
        idset_add(&gpus, is_seat[i] && gres_is_gpu(&list->at[i]) ? list->at[i].index : -1);
    /* The seats of a bare count say nothing of which part of it is free. */
    for (size_t i = 0; i < list->n; i++)
        ledger.closed[i] |= gres_is_gpu(&list->at[i]) ? idset_has(&gpus, list->at[i].index)
                                                      : is_seat[i] && list->at[i].count == 1;
    return allocate(timetable->pool, &ledger, newcomer->demand, ret) == SHORT_OF_NOTHING;
}

struct fit timetable_fit(const struct timetable *timetable, const struct newcomer *newcomer,
                         const struct allocation *first_choice)
{
    int64_t maintenance = timetable->maintenance.at;
    struct allocation choice;

    if (maintenance && newcomer->claim.until > maintenance && !newcomer->is_harmless)
        return (struct fit){0};
    if (!first_choice || !timetable->n_seatings)
        return try_choice(timetable, newcomer, first_choice);
    /* GRES that no booking has in mind cost no search for other seats. */
    if (choose_beside_seats(timetable, newcomer, &choice))
        return try_choice(timetable, newcomer, &choice);
    /* A run that yields would only push the booking onto another such run. */
    if (newcomer->yields)
        return (struct fit){.misfit = {timetable->seatings->booking, SHORT_OF_GRES}};

    struct ledger ledger = ledger_copy(timetable->pool, newcomer->ledger);
    struct fit fit = try_choice(timetable, newcomer, first_choice);
    for (int i = 1; !fit.fits && i < MOST_CHOICES; i++) {
        struct demand wanted = booking_demand(timetable, fit.misfit.booking);
        ledger_await(&ledger, &wanted, SHORT_OF_GRES);
        if (allocate(timetable->pool, &ledger, newcomer->demand, &choice) != SHORT_OF_NOTHING)
            break;
        fit = try_choice(timetable, newcomer, &choice);
    }
    return fit;
}

int64_t timetable_fits_until(const struct timetable *timetable, struct newcomer newcomer,
                             const struct allocation *first_choice, struct misfit misfit)
{
    for (int i = 0; i < MOST_CUTS; i++) {
        int64_t until = misfit.booking ? misfit.booking->begin : timetable->maintenance.at;
        /* The misfit can be a later one, which lost its seat to one that had to move. */
        for (size_t k = timetable->n_seatings; until >= newcomer.claim.until;)
            until = k ? timetable->seatings[--k].booking->begin : 0;
        if (until <= timetable->now)
            return 0;
        newcomer.claim.until = until;
        struct fit fit = timetable_fit(timetable, &newcomer, first_choice);
        if (fit.fits)
            return until;
        misfit = fit.misfit;
    }
    return 0;
}

const char *misfit_describe(const struct timetable *timetable, struct misfit misfit)
{
    const struct booking *booking = misfit.booking;
    struct pool *pool = timetable->pool;

    if (!booking)
        return pool_printf(pool, "%s %s",
                           timetable->maintenance.at > timetable->now
                               ? "it would not be over before the"
                               : "the node is in",
                           maintenance_describe(pool, &timetable->maintenance));
    if (misfit.shortage == SHORT_OF_QUOTA)
        return pool_printf(pool, "with your booking %s %s you would be over MaxGRES=%s",
                           booking->id, booking_describe_time(pool, booking), booking->quota);
    return pool_printf(pool, "it would run into booking %s of %s %s", booking->id, booking->user,
                       booking_describe_time(pool, booking));
}

struct fit timetable_fit_booking(const struct timetable *timetable, struct booking *booking)
{
    struct fit fit = {.plan = timetable_copy(timetable->pool, timetable)};

    if (timetable->maintenance.at && booking->end > timetable->maintenance.at)
        return fit;
    timetable_add_booking(&fit.plan, booking);
    fit.misfit = timetable_seat(&fit.plan);
    fit.fits = !fit.misfit.booking;
    return fit;
}

int64_t timetable_first_begin(const struct timetable *timetable, struct booking booking)
{
    for (;;) {
        FATAL_POOL(scratch);
        struct timetable brief = *timetable;
        brief.pool = &scratch;
        struct fit fit = timetable_fit_booking(&brief, &booking);
        if (fit.fits || !fit.misfit.booking)
            return fit.fits ? booking.begin : 0;
        /* Nothing changes for a misfit within its time until something there is gone. */
        int64_t crowded = fit.misfit.booking->begin;
        int64_t next = timetable_next_end(
            timetable, crowded > booking.begin && crowded < booking.end ? crowded : booking.begin);
        if (next == NEVER && (fit.misfit.booking == &booking || crowded < booking.begin))
            return 0;
        next = ((next == NEVER ? booking.end : next) + 59) / 60 * 60;
        booking.end += next - booking.begin;
        booking.begin = next;
    }
}
