#include "launcher/records/keep_lasting.h"

#include <fcntl.h>
#include <glob.h>

#include "launcher/calendar/calendar.h"
#include "launcher/records/counter.h"
#include "launcher/records/log.h"
#include "launcher/state/drains.h"
#include "launcher/state/kept_fences.h"

#define ID_BLOCK 100 /* the disk is written once for so many ids, and a reboot skips the rest */

/* Only what a boot needs, so that the export does not change with each look at a GPU's load. */
static struct kept_reservation keep_reservation(struct pool *pool, const struct grant *live)
{
    struct grant lease = {.id = live->id,
                          .uid = live->uid,
                          .user = live->user,
                          .kind = live->kind,
                          .gres = live->gres,
                          .n_gres = live->n_gres,
                          .cpus = live->cpus,
                          .memory = live->memory,
                          .start = live->start,
                          .end = live->end,
                          .note = live->note,
                          .unbound = live->unbound,
                          .max_time = live->max_time,
                          .idle_time = live->idle_time,
                          .idle_load = live->idle_load,
                          .promised = live->promised,
                          .is_unclaimed = live->is_unclaimed,
                          .idle_time_once_used = live->idle_time_once_used};
    struct text body = {.pool = pool};

    grant_write(&body, &lease);
    return (struct kept_reservation){lease.id, record_seal(&body)};
}

static bool cannot_be_judged(struct view *view, const struct all_records *records,
                             const struct kept_reservation *kept)
{
    EACH (holdings, records->users, records->n_users)
        if (strv_has(&holdings->damaged_ids, kept->id))
            return true;
    return kept_reservation_read(view->pool, kept, &(struct grant){0}, &(struct error){0}) < 0;
}

static int follow_leases(struct view *view, struct lasting *lasting)
{
    struct kept_reservation *old = lasting->reservations;
    size_t n_old = lasting->n_reservations;
    int64_t last = counter_load(view);
    struct all_records records;

    if (last)
        lasting->last_id =
            max_of(lasting->last_id, (last + ID_BLOCK * 3 / 2) / ID_BLOCK * ID_BLOCK);
    if (access(state_path(view, RESTORED), F_OK) < 0)
        return 0;
    int r = all_records_load(&view->store, &records, &view->error);
    lasting->reservations = NULL;
    lasting->n_reservations = 0;
    EACH (kept, old, n_old)
        if (cannot_be_judged(view, &records, kept))
            *PUSH(view->pool, lasting->reservations, lasting->n_reservations) = *kept;
    EACH_GRANT (grant, &records)
        if (KIND(grant)->outlasts_reboot && grant->state != GRANT_ENDING)
            *PUSH(view->pool, lasting->reservations, lasting->n_reservations) =
                keep_reservation(view->pool, grant);
    return r;
}

static int begin(struct view *view, int64_t patience_usec, struct lasting *ret)
{
    AUTO_FD int lock = disk_lock(view, "export", patience_usec);
    int r = lock < 0 ? lock : lasting_load(view, ret, &view->error);

    return r < 0 ? r : take_fd(&lock);
}

int lasting_begin(struct view *view, struct lasting *ret)
{
    return begin(view, DISK_PATIENCE, ret);
}

/* A writer that is killed leaves its draft behind. */
static void remove_drafts(struct view *view)
{
    glob_t drafts = {0};

    (void)glob(lasting_path(view, ".draft-*"), 0, NULL, &drafts);
    EACH (path, drafts.gl_pathv, drafts.gl_pathc)
        (void)unlink(*path);
    globfree(&drafts);
}

/* What /run has of the calendar, if the disk has something else; or NULL. */
static const char *newer_calendar(struct view *view)
{
    struct file live, kept;
    struct error ignored;

    if (file_read(view->pool, state_path(view, CALENDAR_FILE), &live, &ignored) < 0 ||
        (file_read(view->pool, lasting_path(view, CALENDAR_FILE), &kept, &ignored) >= 0 &&
         streq(live.data, kept.data)))
        return NULL;
    return ends_with(live.data, "\nEnd\n") ? live.data : NULL;
}

static int commit(struct view *view, struct lasting *lasting, const char *calendar)
{
    AUTO_FD int directory = open(view->lasting, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = directory < 0 ? fail_errno(&view->error, "cannot open %s", view->lasting)
                          : follow_leases(view, lasting);

    if (r >= 0)
        remove_drafts(view);
    if (r >= 0)
        r = file_write(lasting_path(view, "export"), lasting_format(view->pool, lasting), 0644,
                       &view->error);
    if (r >= 0 && calendar)
        r = file_write(lasting_path(view, CALENDAR_FILE), calendar, 0644, &view->error);
    /* The change is in force by now, so the call must not report a failure. */
    if (r >= 0 && fsync(directory) < 0)
        log_problem("a power cut could undo a change in %s: %m", view->lasting);
    return r;
}

int lasting_commit(struct view *view, struct lasting *lasting)
{
    return commit(view, lasting, NULL);
}

int lasting_sync(struct view *view, int64_t patience_usec)
{
    struct lasting lasting;

    int r = lasting_load(view, &lasting, &view->error);
    const char *before = lasting_format(view->pool, &lasting);
    if (r >= 0)
        r = follow_leases(view, &lasting);
    if (r < 0 || (streq(before, lasting_format(view->pool, &lasting)) && !newer_calendar(view)))
        return r;

    AUTO_FD int lock = begin(view, patience_usec, &lasting);
    /* Read first and written last, so a booking that begins meanwhile is in one file or both. */
    return lock < 0 ? lock : commit(view, &lasting, newer_calendar(view));
}

int drain_save(struct view *view, const struct gres *gres, const char *reason)
{
    struct drain drain = {gres->name,  gres->index, gres->uuid, gres->pci,
                          gres->files, reason,      time(NULL)};
    struct drains others = {0};
    struct lasting lasting;
    AUTO_FD int lock = lasting_begin(view, &lasting);

    if (lock < 0)
        return lock;
    EACH (old, lasting.drains.at, lasting.drains.n) {
        if (!drain_is_of(old, &view->inventory.gres, gres))
            *PUSH(view->pool, others.at, others.n) = *old;
        else if (old->since)
            drain.since = old->since;
    }
    *PUSH(view->pool, others.at, others.n) = drain;
    lasting.drains = others;
    return lasting_commit(view, &lasting);
}

int fence_keep(struct view *view, uid_t uid)
{
    struct lasting lasting;

    int r = lasting_load(view, &lasting, &view->error);
    if (r < 0 || fence_is_kept(view, uid))
        return r;
    AUTO_FD int lock = lasting_begin(view, &lasting);
    if (lock < 0 || fence_is_kept(view, uid))
        return (int)min_of(lock, 0);
    *PUSH(view->pool, lasting.fences, lasting.n_fences) = (struct kept_fence){uid, time(NULL)};
    return lasting_commit(view, &lasting);
}
