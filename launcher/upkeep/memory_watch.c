#include "launcher/upkeep/memory_watch.h"

#include <fcntl.h>
#include <stdio.h>

#include "launcher/allocate/memory_shares.h"
#include "launcher/records/first_to_go.h"
#include "launcher/records/lock.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"
#include "launcher/state/terms.h"
#include "launcher/upkeep/shared_files.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

/* In percent of the memory that users can have. */
#define SHORT_PERCENT 25
#define DIRE_PERCENT 5
#define MOST_WHEN_DIRE (INT64_C(4) << 30) /* bytes */
#define LEAST_PERCENT 2                   /* an idle login is no cause of a shortage */
#define SYSTEM_PERCENT 25                 /* a system that takes more may be the cause itself */

#define FILLING_TIME (3 * USEC_PER_SEC) /* no leak takes all of the memory faster */
#define SHORTEST_PAUSE (USEC_PER_SEC / 10)
#define MARKING_INTERVAL (2 * USEC_PER_SEC)
#define WATCHING_TIME (60 * USEC_PER_SEC)
#define LOCK_PATIENCE (USEC_PER_SEC / 10)
#define KIB 1024

struct room {
    int64_t total, left;
    bool is_dire; /* the kernel is about to kill */
};

/* The work that is to go first: one run of a user's, or all that the user has outside runs. */
struct choice {
    uid_t uid; /* 0 for nobody's */
    int64_t used, share;
    int64_t in_files;    /* of `used`, while the shortage is dire */
    bool has_neighbours; /* other users have memory worth the name */
    char run[32];        /* its id, or empty */
    struct strv grants, cgroups, except;
};

struct watch {
    struct choice marked; /* only its uid and run outlast a look */
    int64_t marked_at;
};

static struct room measure_room(struct pool *pool, const struct inventory *inventory)
{
    const char *table = file_value(pool, "/proc/meminfo");
    struct room room = {node_memory(inventory),
                        .left = max_of(statistic(table, "MemAvailable:") * KIB -
                                           gpu_memory_figure(inventory, "MemFree:"),
                                       0)};
    int64_t limit = cgroup_memory_limit(pool, "/user.slice");

    if (limit && limit < room.total) {
        room.total = limit;
        room.left = min_of(room.left, max_of(limit - cgroup_memory_in_use(pool, "/user.slice"), 0));
    }
    room.is_dire = room.left + statistic(table, "SwapFree:") * KIB <
                   min_of(room.total / 100 * DIRE_PERCENT, MOST_WHEN_DIRE);
    return room;
}

static int64_t time_to_fill(struct room room, int64_t bytes)
{
    return max_of((int64_t)((double)bytes / (double)room.total * FILLING_TIME), SHORTEST_PAUSE);
}

int64_t memory_time_to_shortage(void)
{
    FATAL_POOL(pool);
    struct inventory inventory;

    if (inventory_load(&pool, STATE_DIRECTORY, &inventory, &(struct error){0}) < 0)
        inventory = (struct inventory){0};
    struct room room = measure_room(&pool, &inventory);
    return room.left < room.total / 100 * SHORT_PERCENT
               ? 0
               : time_to_fill(room, room.left - room.total / 100 * DIRE_PERCENT);
}

static int64_t use_of(struct pool *pool, const char *cgroup)
{
    return cgroup_memory_in_use(pool, cgroup) +
           statistic(file_value(pool, CGROUP_ROOT "%s/memory.swap.current", cgroup), "");
}

/* Files outlast the slice that was charged for them. If they are too many to count, its figure
 * serves. */
static struct choice measure_user(struct pool *pool, uid_t uid, const struct shared_files *files)
{
    const char *slice = cgroup_of_user(pool, uid, NULL);
    int64_t charged = statistic(file_value(pool, CGROUP_ROOT "%s/memory.stat", slice), "\nshmem ");
    int64_t found = shared_files_of(files, uid);

    return (struct choice){uid, use_of(pool, slice) + max_of(found - charged, 0),
                           .in_files = files->cut_off && found ? max_of(found, charged) : found};
}

/* Within the chosen user's work, so that a leak in a notebook does not cost that user a run. */
static void choose_work(struct view *view, const struct grant *leases, const int64_t *shares,
                        size_t count, int64_t least, struct choice *choice)
{
    struct pool *pool = view->pool;
    int64_t rest_used = choice->used, rest = choice->used - choice->share, worst = INT64_MIN;
    struct strv reservations = {0}, of_runs = {0};
    struct places places;

    (void)places_load(view, choice->uid, &places);
    for (size_t i = 0; i < count; i++) {
        if (leases[i].uid != choice->uid)
            continue;
        if (!KIND(&leases[i])->has_command) {
            strv_add(pool, &reservations, leases[i].id);
            continue;
        }
        struct strv all = places_cgroups(pool, &places, leases[i].id), cgroups = {0};
        int64_t excess = -shares[i];
        strv_add_except(pool, &cgroups, &all, &of_runs);
        strv_add_except(pool, &of_runs, &cgroups, &(struct strv){0});
        EACH_STRING (cgroup, cgroups)
            excess += use_of(pool, *cgroup);
        rest -= excess;
        rest_used -= excess + shares[i];
        if (excess > worst) {
            worst = excess;
            choice->cgroups = cgroups;
            (void)snprintf(choice->run, sizeof(choice->run), "%s", leases[i].id);
        }
    }
    if (*choice->run && (worst > rest || rest_used < least)) {
        strv_add(pool, &choice->grants, choice->run);
        return;
    }
    *choice->run = '\0';
    choice->grants = reservations;
    choice->except = of_runs;
    choice->cgroups = (struct strv){0};
    strv_add(pool, &choice->cgroups, places.slice);
}

static void choose(struct view *view, struct room room, struct choice *ret)
{
    struct pool *pool = view->pool;
    int64_t least = room.total / 100 * LEAST_PERCENT, all = 0;
    struct shared_files files =
        room.is_dire ? shared_files_measure(pool) : (struct shared_files){0};
    struct all_records records;
    struct choice *users = NULL;
    struct grant *leases = NULL;
    size_t count = 0, n_users = 0;

    (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        *PUSH(pool, leases, count) = *grant;
    EACH (user, records.users, records.n_users)
        if (user->uid != 0)
            *PUSH(pool, users, n_users) = measure_user(pool, user->uid, &files);
    EACH (user, users, n_users)
        all += user->used;
    /* The system has no share, so the node can run out with nobody over. Then the nearest pays. */
    int rounds = room.total - room.left - all < room.total / 100 * SYSTEM_PERCENT ? 2 : 1;
    for (int fitted = 0; fitted < rounds && !ret->uid; fitted++) {
        int64_t worst = fitted ? INT64_MIN : least;
        const int64_t *shares =
            memory_shares(pool, &view->inventory, leases, count, room.total, fitted);
        EACH (user, users, n_users) {
            user->share = 0;
            for (size_t i = 0; i < count; i++)
                user->share += leases[i].uid == user->uid ? shares[i] : 0;
            if (user->used > least && user->used - user->share > worst) {
                worst = user->used - user->share;
                *ret = *user;
            }
        }
        ret->has_neighbours = all - ret->used > least;
        if (ret->uid)
            choose_work(view, leases, shares, count, least, ret);
    }
}

/* Children inherit the mark. What an admin has protected stays so. */
static void set_marks(const char *cgroup, const struct strv *except, bool marks)
{
    FATAL_POOL(pool);
    const char *text = marks ? pool_printf(&pool, "%d", FIRST_TO_GO_MARK) : "0";
    struct pids pids = {0};

    (void)pids_in_cgroup(&pool, cgroup, except, &pids);
    EACH (pid, pids.at, pids.n) {
        AUTO_FD int fd =
            open(pool_printf(&pool, "/proc/%d/oom_score_adj", *pid), O_RDWR | O_CLOEXEC);
        char old[16] = "";
        const char *cursor = old;
        int64_t score;
        if (fd >= 0 && read(fd, old, sizeof(old) - 1) > 0 && scan_number(&cursor, &score) &&
            (marks ? score < FIRST_TO_GO_MARK : score == FIRST_TO_GO_MARK) &&
            cgroup_within(cgroup_of_process(&pool, *pid), cgroup))
            (void)dprintf(fd, "%s", text);
    }
}

static const char *describe(struct pool *pool, const struct choice *choice)
{
    const char *share = format_size(pool, choice->share >> 20 << 20);

    return pool_printf(
        pool, "the node ran out of memory, and this user was %s a share, with %s in use and %s",
        choice->used > choice->share ? "furthest over" : "nearest to the end of",
        format_size(pool, choice->used >> 20 << 20),
        choice->share >> 20 ? pool_printf(pool, "a share of %s", share) : "no share");
}

/* The marks matter more than the news, so a lock that is taken is not waited for. */
static void keep_record(struct view *view, uid_t uid, const struct choice *choice)
{
    AUTO_FD int lock = lock_take_by(view, LOCK_USER, uid, monotonic_usec() + LOCK_PATIENCE);

    if (lock < 0)
        return;
    first_to_go_replace(
        view, uid,
        choice->uid == uid
            ? &(struct first_to_go){choice->grants, .why = describe(view->pool, choice)}
            : NULL);
}

static void act(struct view *view, struct watch *watch, const struct choice *choice)
{
    uid_t before = watch->marked.uid;
    bool is_new = choice->uid != before || !streq(choice->run, watch->marked.run);
    bool is_due = is_new || monotonic_usec() > watch->marked_at + MARKING_INTERVAL;

    if (choice->uid)
        keep_record(view, choice->uid, choice);
    /* The new marks come first, so that some are there at all times. */
    EACH (cgroup, choice->cgroups.at, is_due ? choice->cgroups.n : 0)
        set_marks(*cgroup, &choice->except, true);
    if (is_due && before == choice->uid && !*choice->run)
        EACH_STRING (cgroup, choice->except)
            set_marks(*cgroup, &(struct strv){0}, false);
    else if (is_due && before)
        set_marks(cgroup_of_user(view->pool, before, NULL), &choice->cgroups, false);
    if (before && before != choice->uid)
        keep_record(view, before, choice);
    watch->marked = *choice;
    watch->marked_at = is_due ? monotonic_usec() : watch->marked_at;
}

/* Killing frees no file, so the kernel would go through all of the user's work and on to others. */
static void free_files(struct view *view, const struct choice *choice)
{
    if (choice->uid && choice->has_neighbours && choice->used > choice->share &&
        choice->in_files > choice->used / 2 && !terms_load(view, choice->uid).exempt)
        shared_files_remove(view, choice->uid, time(NULL) + 1, describe(view->pool, choice));
}

/* An earlier worker may have died with its marks set. */
static void clear_other_marks(struct view *view, const struct choice *choice)
{
    struct all_records records;

    (void)all_records_load(&view->store, &records, &view->error);
    EACH (user, records.users, records.n_users) {
        if (user->uid == choice->uid || !first_to_go_is_recorded(view, user->uid))
            continue;
        set_marks(cgroup_of_user(view->pool, user->uid, NULL), &(struct strv){0}, false);
        keep_record(view, user->uid, choice);
    }
}

enum watch_end memory_watch(struct view *view)
{
    int64_t deadline = monotonic_usec() + WATCHING_TIME;
    struct watch watch = {0};

    if (!view_enforces(view) || !has_leases(view->node.source))
        return WATCH_NEEDLESS;
    for (bool is_first = true;; is_first = false) {
        FATAL_POOL(pool);
        struct view look = *view;
        struct room room = measure_room(&pool, &view->inventory);
        bool is_short = room.left < room.total / 100 * SHORT_PERCENT;
        struct choice choice = {0};

        look.pool = look.store.pool = &pool;
        if (is_short)
            choose(&look, room, &choice);
        if (is_first && choice.uid)
            watch.marked = (struct choice){choice.uid, .run = "?"};
        act(&look, &watch, &choice);
        if (is_first)
            clear_other_marks(&look, &choice);
        free_files(&look, &choice);
        if (!is_short || monotonic_usec() > deadline)
            return is_short ? WATCH_UNFINISHED : WATCH_FINISHED;
        (void)usleep((useconds_t)time_to_fill(room, room.left));
    }
}
