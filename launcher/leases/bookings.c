#include "launcher/leases/bookings.h"

#include "launcher/calendar/allowance.h"
#include "launcher/fence/granting.h"
#include "launcher/leases/driver_bar.h"
#include "launcher/leases/forecast.h"
#include "launcher/leases/restore.h"
#include "launcher/leases/turn.h"
#include "launcher/records/counter.h"
#include "launcher/records/keep_calendar.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/state/terms.h"
#include "launcher/util/moment.h"
#include "pam_gres/base/quantity.h"

/* Seconds. A begin of "now", or of this minute, is past when it arrives. */
#define LONGEST_PAST 120
#define LONGEST_LIST 200 /* bytes; so a full calendar is still a record that reads */

struct desk {
    struct view *view;
    struct all_records records;
    struct round round;
};

/* Returns LOCK_NODE. */
static int open_desk(struct desk *desk)
{
    struct view *view = desk->view;
    int r = leases_restore(view);
    AUTO_FD int lock = r < 0 ? r : granting_begin(view, &desk->records);

    r = lock < 0 ? lock : round_open(view, &desk->records, &desk->round);
    if (r >= 0 && desk->round.calendar_problem)
        return fail(&view->error, EIO, "%s", desk->round.calendar_problem);
    return r < 0 ? r : take_fd(&lock);
}

/* `removed` and `added` may be NULL. */
static int replace(struct view *view, struct calendar *calendar, struct booking *removed,
                   const struct booking *added)
{
    if (removed)
        calendar_remove(calendar, removed);
    if (added)
        calendar_add(view->pool, calendar, added);
    return calendar_save(view, calendar);
}

/* A change that would not outlast a reboot is taken back. `before` is NULL for a new booking. */
static int keep_change(struct view *view, const char *id, const struct booking *before)
{
    struct desk desk = {.view = view};

    int r = lasting_sync(view, DISK_PATIENCE);
    struct error cause = view->error;
    AUTO_FD int lock = r < 0 ? open_desk(&desk) : -1;
    struct booking *changed = lock < 0 ? NULL : calendar_find(&desk.round.calendar, id);
    bool stands = !changed || replace(view, &desk.round.calendar, changed, before) < 0;
    /* A new one that stands is found again by its token, and written then. */
    if (r >= 0 || (stands && before))
        return 0;
    return fail(&view->error, -r, "the booking would not outlast a reboot: %s%s", cause.text,
                stands ? RETRY_ADVICE : "");
}

static struct booking booking_of(struct view *view, const struct ticket *ticket, int64_t begin,
                                 bool by_root)
{
    const struct request *request = &ticket->request;
    struct terms terms = terms_load(view, ticket->uid);

    return (struct booking){.uid = ticket->uid,
                            .user = ticket->user,
                            .is_local = terms.local,
                            .begin = begin,
                            .end = begin + request->time,
                            .token = ticket->token,
                            .gres = request->gres,
                            .indexes = idset_empty(&request->indexes)
                                           ? NULL
                                           : idset_format(view->pool, &request->indexes),
                            .note = request->note,
                            .gpu_share = request->gpu_share,
                            .least_gpu_memory = request->least_gpu_memory,
                            .memory = request->memory,
                            .cpus = request->cpus,
                            .binding = request->binding,
                            .quota = ticket->quota,
                            .grace = terms.grace,
                            .idle_time = ticket->idle_time,
                            .idle_load = ticket->idle_load,
                            .by_root = by_root};
}

static int check_request(struct desk *desk, struct lease_request *request, int64_t begin)
{
    struct view *view = desk->view;
    struct ticket *ticket = &request->ticket;
    const char *awaited =
        or_else(view->inventory.awaits, why_sizes_are_awaited(view, &ticket->request));
    struct demand demand;

    if (begin < time(NULL) - LONGEST_PAST)
        return fail(&view->error, ERANGE, "%s is in the past; for two hours from now, give +2h",
                    moment_format_zoned(view->pool, begin));
    if (strlen(or_else(ticket->request.gres, "")) +
            strlen(idset_format(view->pool, &ticket->request.indexes)) >
        LONGEST_LIST)
        return fail(&view->error, EMSGSIZE,
                    "a booking's list of GRES is over the limit of %d bytes", LONGEST_LIST);
    if (ticket->request.binding == BINDING_ENFORCE)
        return fail(&view->error, EINVAL,
                    "a booking gets its cores when it begins; leave out enforce-binding");
    if (awaited)
        return fail(&view->error, EAGAIN, "nothing can be guaranteed now, as %s", awaited);
    int r = lease_settle_time(view, request);
    if (r >= 0 && !ticket->request.time)
        return fail(&view->error, EINVAL, "a booking needs a length; add -t, as in -t 8h");
    if (r < 0 || (r = ticket_demand(view, &desk->round.empty, ticket, &demand, &view->error)) < 0)
        return r;
    bool has_gres = false;
    EACH (want, demand.wants.at, demand.wants.n)
        has_gres |= want->count > 0;
    round_survey(&desk->round, &demand);
    return has_gres ? 0 : fail(&view->error, EINVAL, "a booking needs a GRES, as with -G1");
}

/* For a booking that fits at no time. */
static const char *name_lasting_obstacle(const struct desk *desk, const struct booking *booking)
{
    const struct round *round = &desk->round;
    struct pool *pool = desk->view->pool;
    struct demand demand = booking_demand(&round->timetable, booking);
    const char *outage = outages_prevent(pool, &round->empty, round->outages, &demand);

    if (outage)
        return outage;
    if (round->timetable.maintenance.at)
        return pool_printf(pool, "nothing can be booked past the %s",
                           maintenance_describe(pool, &round->timetable.maintenance));
    EACH (claim, round->timetable.leases, round->timetable.n_leases)
        if (claim->until == NEVER && (booking_could_use(&round->timetable, booking, claim->seats) ||
                                      (claim->memory && booking->memory)))
            return pool_printf(pool, "lease %s of %s has no time limit", claim->lease->id,
                               claim->lease->user);
    return "a process without a lease uses what it needs; see gres status";
}

/* It can take long, so hold no lock. */
static int refuse(const struct desk *desk, const struct booking *booking, struct misfit misfit)
{
    struct view *view = desk->view;
    struct request request = booking_request(booking);
    const char *asked = pool_printf(view->pool, "%s %s", request_describe(view->pool, &request),
                                    booking_describe_time(view->pool, booking));
    int64_t first = timetable_first_begin(&desk->round.timetable, *booking);

    if (!first)
        return fail(&view->error, EBUSY, "%s cannot be guaranteed, and no later time can: %s",
                    asked, name_lasting_obstacle(desk, booking));
    return fail(&view->error, EBUSY,
                "%s cannot be guaranteed%s; the first time that can is --begin='%s'", asked,
                misfit.shortage == SHORT_OF_QUOTA
                    ? pool_printf(view->pool, " within your MaxGRES=%s", booking->quota)
                    : "",
                moment_format_zoned(view->pool, first));
}

/* Notes the plan's seats in the bookings. */
static void take_plan(struct desk *desk, const struct timetable *plan, const struct booking *added)
{
    struct timetable others = timetable_copy(desk->view->pool, plan);

    EACH (seating, plan->seatings, plan->n_seatings)
        if (seating->booking == added)
            booking_note_seats(desk->view->pool, seating);
    timetable_remove_booking(&others, added);
    (void)timetable_note_seats(&desk->round.timetable, &others);
    desk->round.calendar.hardware = timetable_hardware(plan);
}

static const char *find_by_token(const struct desk *desk, const struct ticket *ticket)
{
    EACH (booking, desk->round.calendar.bookings, desk->round.calendar.n_bookings)
        if (booking->uid == ticket->uid && booking->token == ticket->token)
            return booking->id;
    EACH_GRANT (lease, &desk->records)
        if (lease->uid == ticket->uid && lease->token == ticket->token && !lease->asker.pid)
            return lease->id;
    return NULL;
}

/* Returns 1 if it does not fit. */
static int enter(struct desk *desk, struct lease_request *request, struct booking *booking,
                 struct misfit *ret_misfit)
{
    struct view *view = desk->view;
    struct round *round = &desk->round;
    const struct settings *settings = booking->by_root ? NULL : &request->settings;
    AUTO_FD int lock = open_desk(desk);

    if (lock < 0 ||
        (request->ticket.token && (request->ticket.id = find_by_token(desk, &request->ticket))))
        return (int)min_of(lock, 0);
    round_find_outages(round);
    if (!round->calendar.n_bookings)
        round_make_timetable(round);
    int r = check_request(desk, request, booking->begin);
    *booking = booking_of(view, &request->ticket, max_of(booking->begin, round->timetable.now),
                          booking->by_root);
    if (r < 0 || (r = booking_check_time(view->pool, booking, settings, round->timetable.now,
                                         &view->error)) < 0)
        return r;

    struct fit fit = timetable_fit_booking(&round->timetable, booking);
    *ret_misfit = fit.misfit;
    if (!fit.fits)
        return 1;
    if ((r = booking_check_amount(&fit.plan, booking, settings, &view->error)) < 0 ||
        (r = lease_next_ids(view, &desk->records, 1, &booking->id)) < 0)
        return r;
    take_plan(desk, &fit.plan, booking);
    request->ticket.id = booking->id;
    return replace(view, &round->calendar, NULL, booking);
}

int booking_make(struct view *view, struct lease_request *request, int64_t begin, bool by_root)
{
    struct booking booking = {.begin = begin, .by_root = by_root};
    struct desk desk = {.view = view};
    struct misfit misfit = {0};

    if (by_root) {
        request->ticket.quota = NULL;
        request->ticket.max_time = 0;
    }
    int r = enter(&desk, request, &booking, &misfit);
    if (r != 0)
        return r < 0 ? r : refuse(&desk, &booking, misfit);
    r = keep_change(view, request->ticket.id, NULL);
    if (r >= 0 && booking.id)
        booking_log(view, &booking, "book", by_root ? "is made by root" : "is made");
    return r;
}

static int refuse_extension(const struct timetable *rest, struct booking longer, int64_t old_end,
                            struct misfit misfit, struct error *error)
{
    const char *cause = misfit.booking && streq(misfit.booking->id, longer.id)
                            ? "others have the GRES"
                            : misfit_describe(rest, misfit);

    longer.end = misfit.booking ? misfit.booking->begin : rest->maintenance.at;
    return fail(error, EBUSY, "booking %s cannot be extended, as %s; it can have %s more",
                longer.id, cause,
                longer.end > old_end && timetable_fit_booking(rest, &longer).fits
                    ? format_duration(rest->pool, longer.end - old_end)
                    : "no");
}

static int lengthen(struct desk *desk, const char *id, int64_t more,
                    const struct settings *settings, struct booking *ret_before,
                    struct booking *ret)
{
    struct view *view = desk->view;
    struct round *round = &desk->round;
    AUTO_FD int lock = open_desk(desk);
    struct booking *old = lock < 0 ? NULL : calendar_find(&round->calendar, id);

    if (!old)
        return lock < 0 ? lock : 1;
    *ret_before = *ret = *old;
    ret->end += more;
    ret->trouble = ret->row = NULL;
    int64_t longest = settings ? settings->of[SET_MAX_TIME].value : 0;
    if (longest && ret->end - ret->begin > longest)
        return fail(&view->error, ERANGE, "MaxTime=%s caps the total: booking %s has %s",
                    settings->of[SET_MAX_TIME].text, id,
                    format_duration(view->pool, old->end - old->begin));
    int r = booking_check_time(view->pool, ret, settings, round->timetable.now, &view->error);
    if (r < 0)
        return r;

    struct timetable rest = timetable_copy(view->pool, &round->timetable);
    timetable_remove_booking(&rest, old);
    struct fit fit = timetable_fit_booking(&rest, ret);
    if (!fit.fits)
        return refuse_extension(&rest, *ret, old->end, fit.misfit, &view->error);
    if ((r = booking_check_amount(&fit.plan, ret, settings, &view->error)) < 0)
        return r;
    take_plan(desk, &fit.plan, ret);
    return replace(view, &round->calendar, old, ret);
}

int booking_extend(struct view *view, const char *id, int64_t more, const struct settings *settings,
                   struct booking *ret)
{
    struct desk desk = {.view = view};
    struct booking before;

    int r = lengthen(&desk, id, more, settings, &before, ret);
    if (r != 0)
        return r;
    before.seats = ret->seats;
    before.row = NULL;
    return keep_change(view, id, &before);
}

int bookings_cancel(struct view *view, struct calendar *calendar, const struct strv *ids,
                    const char *reason, bool tells_users)
{
    struct calendar before = *calendar;

    calendar->bookings = NULL;
    calendar->n_bookings = 0;
    EACH (booking, before.bookings, before.n_bookings)
        if (!strv_has(ids, booking->id))
            calendar_add(view->pool, calendar, booking);
    int r = calendar_save(view, calendar);
    EACH (booking, before.bookings, r < 0 ? 0 : before.n_bookings)
        if (strv_has(ids, booking->id))
            (tells_users ? booking_tell : booking_log)(
                view, booking, "unbook", pool_printf(view->pool, "is cancelled: %s", reason));
    return r;
}
