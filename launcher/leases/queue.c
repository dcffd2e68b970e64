#include "launcher/leases/queue.h"

#include <syslog.h>

#include "launcher/leases/driver_bar.h"
#include "launcher/leases/due_bookings.h"
#include "launcher/leases/make_room.h"
#include "launcher/leases/turn.h"
#include "launcher/leases/within.h"
#include "launcher/node/refresh_node.h"
#include "launcher/records/keep_calendar.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/state/aside.h"
#include "launcher/state/stalls.h"
#include "launcher/state/turns.h"

#define PLACES_TOLD 5 /* further back, a new place alone is not worth waking a waiter for */

/* Once so many of a user's submitted runs are found to wait, the later ones are not weighed. */
#define MOST_BLOCKED_ALIKE 8 /* that ask for the same GRES */
#define MOST_BLOCKED 32

/* A request that has to wait, and with it all of its user's like ones. */
struct blocked {
    struct waiter waiter;
    const char *cause;
    int64_t fits_from, fits_until;
    bool lacks_gres; /* so another time, memory or count of CPUs would not help */
};

struct blocked_user {
    uid_t uid;
    struct blocked *at;
    size_t n, n_submitted;
};

struct line_walk {
    struct walk walk;
    struct blocked_user *users;
    size_t n_users;
};

static struct blocked_user *blocked_of(struct line_walk *line, uid_t uid)
{
    EACH (user, line->users, line->n_users)
        if (user->uid == uid)
            return user;
    struct blocked_user *added = PUSH(line->walk.round.view->pool, line->users, line->n_users);
    added->uid = uid;
    return added;
}

static bool is_news(const struct ticket *a, const struct ticket *b)
{
    return !streq(a->waits_for, b->waits_for) || !a->refusal != !b->refusal ||
           a->estimate != b->estimate || a->fits_until != b->fits_until ||
           (a->place != b->place && b->asker.pid && b->place <= PLACES_TOLD);
}

void queue_ask_drivers(struct view *view, const struct request *coming)
{
    int64_t begin;

    if ((coming && may_want_a_gpu(view, coming)) || !queue_is_empty(&view->store) ||
        ((begin = calendar_first_begin(view)) && begin <= time(NULL) + 1))
        view_ask_drivers(view, 0, DRIVER_PATIENCE);
}

void queue_drop(struct view *view, const struct waiter *waiter)
{
    const char *id = lease_id(view->pool, waiter->number);
    struct ticket ticket;

    if (ticket_load(&view->store, id, &ticket, &view->error) >= 0 && !ticket.refusal)
        (void)journal_event(view->pool,
                            &(struct event){"dequeue", LOG_INFO, ticket.uid, ticket.user,
                                            .reason = "its command has exited"},
                            "request %s of %s has left the queue: its command has exited", id,
                            ticket.user);
    waiter_remove(&view->store, waiter->number);
}

/* The earlier request behind which this one waits without being weighed, or NULL. */
static const struct blocked *find_blocked(struct line_walk *line, const struct waiter *waiter)
{
    const struct blocked_user *user = blocked_of(line, waiter->uid);
    bool is_submitted = !waiter->asker.pid;
    int alike = 0;

    EACH (blocked, user->at, user->n)
        if (waiters_are_alike(&blocked->waiter, waiter, true) ||
            (is_submitted && waiters_are_alike(&blocked->waiter, waiter, false) &&
             (blocked->lacks_gres || ++alike == MOST_BLOCKED_ALIKE)))
            return blocked;
    return is_submitted && user->n_submitted == MOST_BLOCKED ? user->at : NULL;
}

/* Returns 1 if it has left the queue. */
static int take_turn(struct line_walk *line, const struct waiter *waiter, struct ticket *ticket)
{
    struct view *view = line->walk.round.view;
    struct process asker = {0};
    int outcome = TURN_WAITS;

    /* A crash between writing the lease and removing the ticket leaves both. */
    if (all_records_find(line->walk.round.records, ticket->id)) {
        outcome = TURN_GRANTED;
    } else if (ticket->asker.pid && !process_alive(ticket->asker)) {
        queue_drop(view, waiter);
        return 1;
    } else if (ticket->asker.pid && process_read(ticket->asker.pid, &asker) && asker.stopped) {
        /* It could not take its lease up. It asks again when it is continued. */
        ticket->waits_for = "its command, which is stopped";
        ticket->estimate = ticket->fits_until = 0;
    } else if (!ticket->refusal) {
        outcome = turn_take(&line->walk, ticket, blocked_of(line, waiter->uid)->n);
    }
    ticket->awaits_yield = outcome == TURN_AWAITS_YIELD;
    if (outcome == TURN_GRANTED && !KIND(ticket)->supervised)
        waiter_remove(&view->store, waiter->number);
    if ((outcome == TURN_WAITS || outcome == TURN_LACKS_GRES) && !asker.stopped &&
        !ticket->refusal) {
        struct blocked_user *user = blocked_of(line, waiter->uid);
        *PUSH(view->pool, user->at, user->n) =
            (struct blocked){*waiter, ticket->waits_for, ticket->fits_from, ticket->fits_until,
                             outcome == TURN_LACKS_GRES};
        user->n_submitted += !waiter->asker.pid;
    }
    return outcome < 0 ? outcome : outcome == TURN_GRANTED;
}

/* Leaves out the submitted runs that are stalled, or have a lease and are about to start. */
static void drop_idle_waiters(struct view *view, const struct all_records *records,
                              struct waiters *waiters)
{
    struct stalls stalls = stalls_list(&view->store);
    size_t kept = 0;

    EACH_GRANT (grant, records) {
        struct waiter *waiter =
            KIND(grant)->supervised ? waiters_find(waiters, lease_number(grant->id)) : NULL;
        if (waiter)
            waiter->asker.pid = -1;
    }
    EACH (waiter, waiters->at, waiters->n)
        if (waiter->asker.pid >= 0 && !(stalls.n && stalls_find(&stalls, waiter)))
            waiters->at[kept++] = *waiter;
    waiters->n = kept;
}

static void give_slot(struct view *view, struct waiter *waiter, int64_t slot, struct ticket *own)
{
    const char *id = lease_id(view->pool, waiter->number);
    struct ticket ticket;

    waiter->slot = slot;
    if (own && streq(own->id, id)) {
        own->slot = slot;
    } else if (ticket_load(&view->store, id, &ticket, &view->error) >= 0) {
        ticket.slot = slot;
        (void)waiter_add(&view->store, &ticket, &view->error);
    }
}

/* Else one old request could lend its slot again and again, and its user would never yield. */
static void use_up_slot(struct view *view, const struct waiters *waiters, struct waiter *started,
                        int64_t slot, struct ticket *own)
{
    EACH (lender, waiters->at, started->slot == slot ? 0 : waiters->n) {
        if (lender->slot != slot)
            continue;
        give_slot(view, lender, started->slot, own);
        give_slot(view, started, slot, own);
        return;
    }
}

static int serve_line(struct line_walk *line, struct waiters waiters, struct ticket *own)
{
    struct view *view = line->walk.round.view;
    struct all_records *records = line->walk.round.records;
    const int64_t *turns = turns_order(view, records, &waiters);
    int64_t own_number = own ? lease_number(own->id) : 0;
    struct ticket before, ticket;
    int place = 1;

    EACH (waiter, waiters.at, waiters.n) {
        /* The runs that yield come last. They may use what is held back, as they give way. */
        if (waiter->yields && (waiter == waiters.at || !waiter[-1].yields)) {
            line->walk.holds.n = 0;
            line->n_users = 0;
        }
        const struct blocked *like = find_blocked(line, waiter);
        bool is_own = own && waiter->number == own_number;
        if (like && is_own) {
            own->place = place;
            own->waits_for = like->cause;
            own->fits_from = like->fits_from;
            own->fits_until = like->fits_until;
        }
        place += like != NULL;
        if (like)
            continue;
        if (!is_own && !waiter_load(&view->store, waiter, &before))
            continue;

        ticket = is_own ? *own : before;
        struct request asked = ticket.request;
        int done = take_turn(line, waiter, &ticket);
        if (done < 0)
            return done;
        ticket.request = asked; /* a lowered MaxTime= may be raised again */
        ticket.place = done || ticket.refusal ? 0 : place++;
        if (is_own)
            *own = ticket;
        else if (!done && is_news(&before, &ticket))
            (void)ticket_save(&view->store, &ticket, &view->error);
        if (done && all_records_find(records, ticket.id))
            use_up_slot(view, &waiters, waiter, turns[waiter - waiters.at], own);
    }
    return 0;
}

static void look_out(const struct round *round, struct queue_outlook *ret)
{
    *ret = (struct queue_outlook){round->look_again, round->wake_date};
    if (!round->calendar_problem)
        maintenance_publish(round->view, &round->calendar.maintenance);
}

int queue_keep_bookings(struct view *view, struct all_records *records, struct queue_outlook *ret)
{
    struct round round;

    int r = round_open(view, records, &round);
    if (r >= 0 && (r = bookings_begin(&round)) >= 0 && (r = bookings_make_room(&round)) >= 0)
        look_out(&round, ret);
    return r;
}

int queue_advance(struct view *view, struct all_records *records, struct waiters waiters,
                  struct ticket *own, struct queue_outlook *ret)
{
    struct line_walk line = {0};
    struct round *round = &line.walk.round;

    int r = round_open(view, records, round);
    if (r < 0 || (r = bookings_begin(round)) < 0)
        return r;
    drop_idle_waiters(view, records, &waiters);
    struct waiters aside = waiters_set_aside(view->pool, records, &waiters);
    if ((r = within_serve(round, &aside)) < 0 || (r = serve_line(&line, waiters, own)) < 0 ||
        (r = bookings_make_room(round)) < 0)
        return r;
    if (ret)
        look_out(round, ret);
    return node_refresh_shared_cores(view, records);
}
