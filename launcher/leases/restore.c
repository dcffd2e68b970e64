#include "launcher/leases/restore.h"

#include "launcher/allocate/allocate.h"
#include "launcher/fence/granting.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/log.h"

/* A boot can renumber the files, so a UUID counts for more. Returns false if the GRES is gone. */
static bool follow_gres(struct view *view, const struct gres *held, struct grant *lease)
{
    const struct gres_list *list = &view->inventory.gres;

    EACH (gres, list->at, held->uuid ? list->n : 0) {
        if (!streq(gres->uuid, held->uuid) || !streq(gres->name, held->name))
            continue;
        struct gres *found = PUSH(view->pool, lease->gres, lease->n_gres);
        *found = gres_held(gres, held->count, 0);
        found->share = held->share;
        found->room = held->share ? held->room : found->room;
        found->capped = held->capped;
        return true;
    }
    EACH (gres, list->at, held->uuid ? list->n : 0)
        if (gres->uuid && gres_overlap(gres, held))
            return false;
    /* Its driver may be yet to load. */
    *PUSH(view->pool, lease->gres, lease->n_gres) = *held;
    return true;
}

static int restore_reservation(struct view *view, struct all_records *records,
                               const struct grant *kept)
{
    struct grant lease = *kept;

    lease.gres = NULL;
    lease.n_gres = 0;
    EACH (held, kept->gres, kept->n_gres)
        if (!follow_gres(view, held, &lease))
            log_problem("reservation %s of %s loses %s %d, as another device has taken its place",
                        kept->id, kept->user, held->name, held->index);
    if (kept->n_gres && !lease.n_gres)
        return 0;
    /* Its time has run on by the date. If that is up, the next tick says so. */
    lease_start_clock(&lease, 0);
    lease.warned_over = 0;
    lease.start = kept->start;
    lease.end = kept->end;
    return granting_add(view, records, &lease);
}

int leases_restore(struct view *view)
{
    const char *mark = state_path(view, RESTORED);
    struct all_records records;
    struct lasting lasting;
    struct grant lease;

    if (access(mark, F_OK) == 0 || !has_leases(view->node.source) || !view->node.has_inventory)
        return 0;
    AUTO_FD int lock = granting_begin(view, &records);
    if (lock < 0 || access(mark, F_OK) == 0)
        return (int)min_of(lock, 0);

    int r = lasting_load(view, &lasting, &view->error);
    if (r < 0)
        return fail_within(&view->error, r, "the reservations are not known");
    EACH (kept, lasting.reservations, lasting.n_reservations) {
        if (r < 0 || all_records_find(&records, kept->id))
            continue;
        if (kept_reservation_read(view->pool, kept, &lease, &view->error) < 0)
            log_problem("a reservation is kept, but not in force: %s", view->error.text);
        else
            r = restore_reservation(view, &records, &lease);
    }
    return r < 0 ? r : file_write(mark, "", 0644, &view->error);
}
