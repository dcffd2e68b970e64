#include "launcher/upkeep/shared_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <syslog.h>

#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/terminal.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"
#include "launcher/state/terms.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define DIRECTORY "/dev/shm"
#define MEASURING_TIME (USEC_PER_SEC / 5)
#define REMOVING_TIME (10 * USEC_PER_SEC)
#define BLOCK_SIZE 512
#define DEEPEST 64

struct walk {
    struct pool *pool;
    int64_t deadline;
    uid_t victim; /* whose files are removed, if they are older than `before` */
    time_t before;
    struct shared_files found;
};

static void count(struct walk *walk, const struct stat *status)
{
    struct owned_bytes *owner = NULL;

    EACH (known, walk->found.at, walk->found.n)
        owner = known->uid == status->st_uid ? known : owner;
    owner = owner ? owner : PUSH(walk->pool, walk->found.at, walk->found.n);
    owner->uid = status->st_uid;
    /* Else a link or an empty file that was too new for one pass would never get another. */
    owner->bytes += max_of(status->st_blocks, 1) * BLOCK_SIZE;
}

static DIR *open_below(int parent, const char *name)
{
    AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (directory)
        (void)take_fd(&fd);
    return directory;
}

/* By descriptors, so that no link leads it out. fts would read a huge directory in one piece. */
static void walk_files(struct walk *walk)
{
    struct {
        DIR *directory;
        const char *to_remove; /* its name, if it goes once it is empty */
    } levels[DEEPEST] = {{open_below(AT_FDCWD, DIRECTORY), NULL}};
    struct stat top, status;
    int depth = levels[0].directory && fstat(dirfd(levels[0].directory), &top) == 0 ? 0 : -1;

    while (depth >= 0) {
        DIR *directory = levels[depth].directory, *below;
        walk->found.cut_off |= monotonic_usec() > walk->deadline;
        const struct dirent *entry = walk->found.cut_off ? NULL : readdir(directory);
        if (!entry) {
            (void)closedir(directory);
            if (depth-- && levels[depth + 1].to_remove)
                (void)unlinkat(dirfd(levels[depth].directory), levels[depth + 1].to_remove,
                               AT_REMOVEDIR);
            continue;
        }
        const char *name = entry->d_name;
        if (streq(name, ".") || streq(name, "..") ||
            fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            status.st_dev != top.st_dev)
            continue;
        bool goes = status.st_uid == walk->victim && status.st_ctime < walk->before;
        if (!S_ISDIR(status.st_mode)) {
            if (!walk->before || (goes && unlinkat(dirfd(directory), name, 0) == 0))
                count(walk, &status);
        } else if (depth + 1 < DEEPEST && (below = open_below(dirfd(directory), name))) {
            levels[++depth].directory = below;
            levels[depth].to_remove = goes ? pool_strdup(walk->pool, name) : NULL;
        }
    }
}

struct shared_files shared_files_measure(struct pool *pool)
{
    struct walk walk = {pool, .deadline = monotonic_usec() + MEASURING_TIME};

    walk_files(&walk);
    return walk.found;
}

int64_t shared_files_of(const struct shared_files *files, uid_t uid)
{
    EACH (owner, files->at, files->n)
        if (owner->uid == uid)
            return owner->bytes;
    return 0;
}

void shared_files_remove(struct view *view, uid_t uid, time_t before, const char *why)
{
    struct event event = {.name = "clean",
                          .priority = LOG_NOTICE,
                          .uid = uid,
                          .user = terms_load(view, uid).user,
                          .reason = why};
    struct walk walk = {view->pool, monotonic_usec() + REMOVING_TIME, .victim = uid,
                        .before = before};
    const char *slice = cgroup_of_user(view->pool, uid, NULL);

    walk_files(&walk);
    int64_t bytes = shared_files_of(&walk.found, uid);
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
    struct all_records records;
    time_t now = time(NULL);

    /* A scheduler's waiting jobs are not known here. */
    if (!view_enforces(view) || !has_leases(view->node.source))
        return;
    struct shared_files files = shared_files_measure(view->pool);
    (void)all_records_load(&view->store, &records, &view->error);
    EACH (user, records.users, records.n_users)
        if (user->had_fence && !user->n_grants && !slice_is_active(view, user->uid) &&
            (files.cut_off || shared_files_of(&files, user->uid)) && !has_work(view, user->uid) &&
            !has_a_process(view, user->uid))
            shared_files_remove(view, user->uid, now, "the user has no process and no lease left");
}
