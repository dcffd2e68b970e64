#include "launcher/upkeep/shared_files.h"

#include <fts.h>
#include <stdio.h>
#include <syslog.h>

#include "launcher/enforce/lock.h"
#include "launcher/enforce/log.h"
#include "launcher/enforce/terminal.h"
#include "launcher/enforce/terms.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"
#include "launcher/state/waiters.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define DIRECTORY "/dev/shm"
#define MEASURING_TIME (USEC_PER_SEC / 5)
#define REMOVING_TIME (10 * USEC_PER_SEC)
#define BLOCK_SIZE 512

/* fts changes into each directory and checks that it got there, so no link can lead it out. */
static int64_t walk(uid_t uid, bool removes)
{
    int64_t deadline = monotonic_usec() + (removes ? REMOVING_TIME : MEASURING_TIME), bytes = 0;
    FTS *tree = fts_open((char *[]){(char[]){DIRECTORY}, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);

    for (FTSENT *entry; tree && monotonic_usec() < deadline && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_NS || entry->fts_level == FTS_ROOTLEVEL)
            continue;
        bool is_own = entry->fts_statp->st_uid == uid;
        if (!is_own && entry->fts_info == FTS_D && !(entry->fts_statp->st_mode & S_IWOTH))
            (void)fts_set(tree, entry, FTS_SKIP);
        if (is_own && entry->fts_info != FTS_D && (!removes || remove(entry->fts_accpath) == 0))
            bytes += entry->fts_statp->st_blocks * BLOCK_SIZE;
    }
    if (tree)
        (void)fts_close(tree);
    return bytes;
}

int64_t shared_files_size(uid_t uid)
{
    return walk(uid, false);
}

void shared_files_remove(struct view *view, uid_t uid, const char *why)
{
    struct event event = {.name = "clean",
                          .priority = LOG_NOTICE,
                          .uid = uid,
                          .user = terms_load(view, uid).user,
                          .reason = why};
    const char *slice = cgroup_of_user(view->pool, uid, NULL);
    int64_t bytes = walk(uid, true);

    if (!bytes)
        return;
    const char *size = format_size(view->pool, bytes);
    (void)journal_event(view->pool, &event, "removed %s of files of %s in " DIRECTORY ": %s", size,
                        or_else(event.user, "a user"), why);
    (void)terminals_tell_in(view, uid, &(struct strv){&slice, 1},
                            "removed %s of your files in " DIRECTORY ": %s", size, why);
}

/* Outside the slice, a user may have a service or a step of a job. */
static bool has_a_process(struct view *view, uid_t uid)
{
    FATAL_POOL(pool);
    struct pids pids = {0};
    uid_t real;
    bool only;

    if (pids_all(&pool, &pids) < 0)
        return true;
    EACH (pid, pids.at, pids.n)
        if (process_uid(*pid, &real, &only) && real == uid)
            return true;
    return slice_is_active(view, uid);
}

/* A run that waits may count on data that its user has put there. */
static bool has_work(struct view *view, uid_t uid)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    struct holdings holdings;
    struct waiters waiters;

    if (lock < 0 || waiters_list(&view->store, &waiters, &view->error) < 0 ||
        store_load_holdings(&view->store, uid, &holdings, &view->error) < 0)
        return true;
    EACH (waiter, waiters.at, waiters.n)
        if (waiter->uid == uid)
            return true;
    return holdings.n_grants || holdings.damaged_ids.n;
}

void shared_files_tidy(struct view *view)
{
    struct all_records records = {0};

    if (view_enforces(view))
        (void)all_records_load(&view->store, &records, &view->error);
    EACH (user, records.users, records.n_users)
        if (user->had_fence && !user->n_grants && !slice_is_active(view, user->uid) &&
            shared_files_size(user->uid) && !has_work(view, user->uid) &&
            !has_a_process(view, user->uid))
            shared_files_remove(view, user->uid, "the user has no process and no grant left");
}
