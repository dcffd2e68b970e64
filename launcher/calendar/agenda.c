#include "launcher/calendar/agenda.h"

#include <stdlib.h>

#include "launcher/calendar/seating.h"
#include "launcher/util/fatal_pool.h"

const char *const item_kind_names[] = {"lease", "booking", "maintenance", NULL};

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    int order = compare_numbers(a->begin, b->begin);

    return order ? order : compare_numbers(lease_number(a->id), lease_number(b->id));
}

static void list_items(struct agenda *agenda, const struct calendar *calendar)
{
    const struct timetable *timetable = agenda->timetable;
    const struct maintenance *maintenance = &calendar->maintenance;
    struct pool *pool = timetable->pool;

    EACH (claim, timetable->leases, timetable->n_leases) {
        const struct grant *lease = claim->lease;
        if (!lease->within)
            *PUSH(pool, agenda->items, agenda->n_items) =
                (struct item){ITEM_LEASE,
                              lease->id,
                              lease->user,
                              lease->uid,
                              lease->start,
                              lease->end,
                              grant_describe_gres(pool, lease),
                              lease->note,
                              NULL,
                              lease->yields,
                              claim->seats};
    }
    EACH (seating, timetable->seatings, timetable->n_seatings) {
        const struct booking *booking = seating->booking;
        struct request request = booking_request(booking);
        if (booking->begin < agenda->until)
            *PUSH(pool, agenda->items, agenda->n_items) =
                (struct item){ITEM_BOOKING,
                              booking->id,
                              booking->user,
                              booking->uid,
                              booking->begin,
                              booking->end,
                              request_describe(pool, &request),
                              booking->note,
                              booking_warning(pool, calendar, booking),
                              false,
                              seating->is_out ? (struct seats){0} : seating->seats};
    }
    if (maintenance->at && maintenance->at < agenda->until)
        *PUSH(pool, agenda->items, agenda->n_items) =
            (struct item){ITEM_MAINTENANCE, .begin = maintenance->at, .note = maintenance->reason};
    if (agenda->n_items)
        qsort(agenda->items, agenda->n_items, sizeof(*agenda->items), compare_items);
}

static int count_free(const struct ledger *ledger, const char *type)
{
    const struct gres_list *list = &ledger->inventory->gres;
    int count = 0;

    for (int i = 0; i < (int)list->n; i++)
        count += gres_is_whole_gpu(&list->at[i]) && streq(list->at[i].type, type) &&
                 seat_is_free(ledger, &(struct seat){i, 1, 0});
    return count;
}

/* The next time at which something comes or goes. A gap that it begins is on a whole minute. */
static int64_t next_change(const struct timetable *timetable, int64_t time)
{
    int64_t next = timetable->maintenance.at > time ? timetable->maintenance.at : NEVER;
    int64_t gone = timetable_next_end(timetable, time);

    EACH (seating, timetable->seatings, timetable->n_seatings) {
        if (seating->booking->begin > time) {
            next = min_of(next, seating->booking->begin);
            break;
        }
    }
    return min_of(next, gone == NEVER ? NEVER : (gone + 59) / 60 * 60);
}

static void note_count(struct agenda *agenda, int64_t time, const char *type, int count)
{
    struct gap *open = NULL;

    EACH (gap, agenda->gaps, agenda->n_gaps)
        open = !gap->end && streq(gap->type, type) ? gap : open;
    if (open && open->count == count)
        return;
    if (open)
        open->end = time;
    if (count && time < agenda->until)
        *PUSH(agenda->timetable->pool, agenda->gaps, agenda->n_gaps) =
            (struct gap){time, 0, type, count};
}

static void list_gaps(struct agenda *agenda)
{
    const struct gres_list *list = &agenda->timetable->idle.inventory->gres;
    int64_t maintenance = agenda->timetable->maintenance.at;

    for (int64_t time = agenda->timetable->now; time != NEVER;
         time = next_change(agenda->timetable, time)) {
        FATAL_POOL(scratch);
        struct timetable brief = *agenda->timetable;
        brief.pool = &scratch;
        struct ledger ledger = timetable_ledger_at(&brief, time, NULL, /* as_promised = */ false);
        EACH (gres, list->at, list->n) {
            const struct gres *first = list->at;
            while (first < gres && !(gres_is_whole_gpu(first) && streq(first->type, gres->type)))
                first++;
            if (first == gres && gres_is_whole_gpu(gres))
                note_count(agenda, time, gres->type,
                           maintenance && time >= maintenance ? 0
                                                              : count_free(&ledger, gres->type));
        }
    }
}

struct agenda agenda_of(const struct timetable *timetable, const struct calendar *calendar,
                        int64_t until)
{
    struct agenda agenda = {.timetable = timetable, .until = until};

    list_items(&agenda, calendar);
    list_gaps(&agenda);
    return agenda;
}

bool item_is_on(const struct agenda *agenda, const struct item *item, size_t position)
{
    return seats_overlap(&agenda->timetable->idle.inventory->gres, item->seats,
                         (struct seats){&(struct seat){(int)position, 1, 0}, 1});
}
