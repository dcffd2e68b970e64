#include "launcher/leases/restore.h"

#include "launcher/allocate/allocate.h"
#include "launcher/fence/booking.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/state/lasting.h"
#include "launcher/state/runs.h"
#include "launcher/state/waiters.h"
#include "launcher/util/fatal_pool.h"

/* A boot can renumber the files, so a UUID counts for more. Returns false if the GRES is gone. */
static bool follow_gres(struct view *view, const struct gres *held, struct grant *lease)
{
    const struct gres_list *list = &view->inventory.gres;

    EACH (gres, list->at, held->uuid ? list->n : 0) {
        if (!streq(gres->uuid, held->uuid) || !streq(gres->name, held->name))
            continue;
        grant_take(view->pool, lease, gres, held->count);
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
    struct grant lease = {.id = kept->id,
                          .uid = kept->uid,
                          .user = kept->user,
                          .kind = GRANT_RESERVATION,
                          .cpus = kept->cpus,
                          .memory = kept->memory,
                          .note = kept->note,
                          .unbound = kept->unbound,
                          .max_time = kept->max_time,
                          .idle_time = kept->idle_time,
                          .idle_load = kept->idle_load};

    EACH (held, kept->gres, kept->n_gres)
        if (!follow_gres(view, held, &lease))
            log_problem("reservation %s of %s loses %s %d, as another device has taken its place",
                        kept->id, kept->user, held->name, held->index);
    if (kept->n_gres && !lease.n_gres)
        return lasting_remove(view, lasting_path(view, "reservations/%s", kept->id));
    /* Its time has run on by the date. If that is up, the next tick says so. */
    lease_start_clock(&lease, 0);
    lease.start = kept->start;
    lease.end = kept->end;
    return booking_add(view, records, &lease);
}

static int restore_reservations(struct view *view, struct all_records *records, bool after_boot)
{
    struct strv ids = names_in(view->pool, "%s", lasting_path(view, "reservations"));
    struct record record;
    struct grant kept;

    EACH_STRING (id, ids) {
        const char *path = lasting_path(view, "reservations/%s", *id);
        if (all_records_find(records, *id))
            continue;
        int r = after_boot ? record_load(view->pool, path, &record, &view->error)
                           : lasting_remove(view, path);
        if (r >= 0 && after_boot && (r = grant_read(&record, &kept, &view->error)) >= 0)
            r = restore_reservation(view, records, &kept);
        if (r < 0 && r != -EINVAL)
            return r;
        if (r < 0)
            log_problem("reservation %s is lost: %s", *id, view->error.text);
    }
    /* Those of a version that kept none, and those that a crash has cut short. */
    EACH_GRANT (grant, records) {
        if (!KIND(grant)->outlasts_reboot || strv_has(&ids, grant->id))
            continue;
        AUTO_FD int lock = grant_lock(view, grant);
        if (lock >= 0)
            reservation_keep(view, grant);
    }
    return 0;
}

static void restore_run(struct view view, const char *id)
{
    FATAL_POOL(pool);
    struct ticket ticket;
    struct run run;

    view.pool = view.store.pool = &pool;
    if (ticket_load(&view.store, id, &ticket, &view.error) >= 0)
        return;
    int r = run_load_open(&view, id, &run);
    if (r >= 0 && !run.start)
        r = waiter_add(&view.store, &run.ticket, &view.error);
    else if (r >= 0)
        r = run_close(&view, &run,
                      streq(run.boot, boot_id(&pool)) ? "its lease was lost"
                                                      : "the node went down");
    if (r < 0 && r != -ENOENT)
        log_problem("submitted run %s: %s", id, view.error.text);
}

int leases_restore(struct view *view, bool again)
{
    const char *mark = state_path(view, "restored");
    struct all_records records;

    again |= unlink(state_path(view, REQUEUE)) == 0;
    if ((!again && access(mark, F_OK) == 0) || !has_leases(view->node.source) ||
        !view->node.has_inventory)
        return 0;
    AUTO_FD int lock = booking_begin(view, &records);
    bool after_boot = access(mark, F_OK) < 0;

    int r = lock < 0 ? lock : restore_reservations(view, &records, after_boot);
    struct strv runs = runs_open(view);
    EACH (id, runs.at, r < 0 ? 0 : runs.n)
        if (!all_records_find(&records, *id))
            restore_run(*view, *id);
    return r < 0 || !after_boot ? r : file_write(mark, "", 0644, &view->error);
}
