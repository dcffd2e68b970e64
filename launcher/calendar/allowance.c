#include "launcher/calendar/allowance.h"

#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

#define FURTHEST_YEARS 10

int booking_check_time(struct pool *pool, const struct booking *booking,
                       const struct settings *settings, int64_t now, struct error *error)
{
    const struct setting *ahead = settings ? &settings->of[SET_BOOK_AHEAD] : NULL;

    if (ahead && !ahead->value)
        return fail(error, EPERM, "BookAhead=none forbids you to book; root can book for you");
    if (ahead && booking->begin - now > ahead->value)
        return fail(error, ERANGE, "BookAhead=%s lets a booking begin by %s at the latest",
                    ahead->text, moment_format_zoned(pool, (now + ahead->value) / 60 * 60));
    if (booking->begin - now > INT64_C(366) * 86400 * FURTHEST_YEARS ||
        booking->end - booking->begin > INT32_MAX)
        return fail(error, ERANGE, "the booking reaches over %d years ahead", FURTHEST_YEARS);
    if (booking->end - booking->begin <= booking->grace)
        return fail(error, ERANGE, "a booking includes KillGrace=, so it needs a -t over %s",
                    format_duration(pool, booking->grace));
    return 0;
}

static double count_gpus(const struct timetable *plan, const struct seating *seating)
{
    double gpus = 0;

    EACH (seat, seating->seats.at, seating->seats.n) {
        struct gres held =
            gres_held(&plan->idle.inventory->gres.at[seat->position], seat->count, seat->share);
        gpus += gres_is_gpu(&held) ? gres_fraction(&held) : 0;
    }
    /* Else other GRES, and the memory beside them, could be booked without a bound. */
    return gpus > 0 ? gpus : 1;
}

int booking_check_amount(const struct timetable *plan, const struct booking *booking,
                         const struct settings *settings, struct error *error)
{
    double others = 0, gpus = 1; /* GPU-seconds; and the booking's GPUs */
    size_t count = 0;

    if (plan->n_seatings > BOOKINGS_LIMIT)
        return fail(error, ENFILE, "the calendar is at its limit of %d bookings", BOOKINGS_LIMIT);
    if (!settings)
        return 0;
    EACH (seating, plan->seatings, plan->n_seatings) {
        const struct booking *own = seating->booking;
        if (own->uid != booking->uid || (own->by_root && own != booking))
            continue;
        count++;
        if (own == booking)
            gpus = count_gpus(plan, seating);
        else
            others += count_gpus(plan, seating) * (double)(own->end - own->begin);
    }
    if (count > USER_BOOKINGS_LIMIT)
        return fail(error, EMFILE, "you are at the limit of %d bookings", USER_BOOKINGS_LIMIT);

    double most = (double)settings->of[SET_MAX_BOOKED].value;
    if (most <= 0 || others + gpus * (double)(booking->end - booking->begin) <= most + 0.5)
        return 0;
    int64_t left = (int64_t)((most - others) / gpus);
    return fail(error, EDQUOT,
                "MaxBooked= allows you %g GPU-hours, and your other bookings have %.4g; %s",
                most / 3600, others / 3600,
                left > max_of(booking->grace, 59)
                    ? pool_printf(plan->pool, "-t %s would fit", format_duration(plan->pool, left))
                    : "release one of them first");
}
