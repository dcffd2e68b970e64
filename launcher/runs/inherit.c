#include "launcher/runs/inherit.h"

#include <grp.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "launcher/records/first_to_go.h"
#include "launcher/runs/session.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"

#define LOOKUP_PATIENCE (10 * USEC_PER_SEC)
#define MOST_GROUPS 65536
/* After a group that the name service gave the user, and can therefore take away. */
#define AS_MEMBER ":member"

enum { IO_OF_PROCESS = 1, IO_CLASS_SHIFT = 13, IO_LEVEL_MASK = 7 };

static void add_number(struct pool *pool, struct strv *limits, const char *name, int64_t value)
{
    strv_add(pool, limits, pool_printf(pool, "%s=%" PRId64, name, value));
}

/* A service has no PAM session, so the limits of limits.conf come along from the caller's. */
static bool add_rlimits(struct pool *pool, pid_t pid, struct strv *limits)
{
    struct strv lines = split(pool, file_value(pool, "/proc/%d/limits", pid), "\n");

    /* A heading, then a line for each by its number. The values start in column 26. */
    for (size_t i = 1; i < lines.n; i++) {
        struct strv values = split(pool, strlen(lines.at[i]) > 26 ? lines.at[i] + 26 : "", " ");
        if (values.n >= 2)
            strv_add(pool, limits,
                     pool_printf(pool, "%zu:%s:%s", i - 1,
                                 streq(values.at[0], "unlimited") ? "-1" : values.at[0],
                                 streq(values.at[1], "unlimited") ? "-1" : values.at[1]));
    }
    return lines.n >= 2;
}

static void add_priorities(struct pool *pool, pid_t pid, struct strv *limits)
{
    int policy = sched_getscheduler(pid) & ~SCHED_RESET_ON_FORK;
    long io = syscall(SYS_ioprio_get, IO_OF_PROCESS, pid);
    long score = strtol(or_else(file_value(pool, "/proc/%d/oom_score_adj", pid), ""), NULL, 10);

    add_number(pool, limits, "Nice", getpriority(PRIO_PROCESS, (id_t)pid));
    /* A real-time policy could keep the service from starting. */
    if (policy == SCHED_BATCH || policy == SCHED_IDLE)
        add_number(pool, limits, "CPUSchedulingPolicy", policy);
    if (io >> IO_CLASS_SHIFT > 0) {
        add_number(pool, limits, "IOSchedulingClass", io >> IO_CLASS_SHIFT);
        add_number(pool, limits, "IOSchedulingPriority", io & IO_LEVEL_MASK);
    }
    if (score && score != FIRST_TO_GO_MARK)
        add_number(pool, limits, "OOMScoreAdjust", score);
}

/* The words of one line of /proc/PID/status. */
static struct strv status_words(struct pool *pool, const char *status, const char *key)
{
    const char *line = or_else(after_prefix(or_else(strstr(status, key), ""), key), "");

    return split(pool, pool_strndup(pool, line, strcspn(line, "\n")), " \t");
}

/* The id, if the real, effective and saved ones are the same; else NULL. */
static const char *only_id(struct pool *pool, const char *status, const char *key)
{
    struct strv ids = status_words(pool, status, key);

    return ids.n >= 3 && streq(ids.at[0], ids.at[1]) && streq(ids.at[0], ids.at[2]) ? ids.at[0]
                                                                                    : NULL;
}

static struct strv groups_of_member(struct pool *pool, const struct account *account)
{
    gid_t *gids = pool_alloc(pool, MOST_GROUPS, sizeof(*gids));
    int count = MOST_GROUPS;
    struct strv groups = {0};

    (void)getgrouplist(account->name, account->gid, gids, &count);
    EACH (gid, gids, (size_t)min_of(count, MOST_GROUPS))
        strv_add(pool, &groups, pool_printf(pool, "%u", *gid));
    return groups;
}

/* systemd gives a service the groups that list its user, so only the others need a word. */
static void add_groups(struct pool *pool, const char *primary, struct strv held,
                       const struct account *account, struct strv *limits)
{
    struct strv listed = groups_of_member(pool, account);
    const char *usual = pool_printf(pool, "%u", account->gid);

    if (!streq(primary, usual))
        strv_add(
            pool, limits,
            pool_printf(pool, "Group=%s%s", primary, strv_has(&listed, primary) ? AS_MEMBER : ""));
    EACH_STRING (group, held) {
        bool is_listed = strv_has(&listed, *group);
        if (!is_listed || (streq(*group, usual) && !streq(primary, usual)))
            strv_add(
                pool, limits,
                pool_printf(pool, "SupplementaryGroups=%s%s", *group, is_listed ? AS_MEMBER : ""));
    }
}

bool inherit_from(struct pool *pool, pid_t pid, const struct account *account, struct strv *limits)
{
    add_priorities(pool, pid, limits);
    if (!add_rlimits(pool, pid, limits))
        return false;

    /* Read last: a program that has raised the above then shows by its ids. */
    const char *status = or_else(file_value(pool, "/proc/%d/status", pid), "");
    const char *primary = only_id(pool, status, "\nGid:");
    struct strv bounds = status_words(pool, status, "\nCapBnd:");
    if (!primary || !bounds.n ||
        !streq(only_id(pool, status, "\nUid:"), pool_printf(pool, "%u", account->uid)))
        return false;

    add_number(pool, limits, "CapabilityBoundingSet", strtoll(bounds.at[0], NULL, 16));
    if (strstr(status, "\nNoNewPrivs:\t1"))
        add_number(pool, limits, "NoNewPrivileges", 1);
    add_groups(pool, primary, status_words(pool, status, "\nGroups:"), account, limits);
    if (user_has_runtime_directory(pool, account->uid))
        strv_add(pool, limits, WITH_SESSION);
    return true;
}

static const char *group_of(const char *limit)
{
    return or_else(after_prefix(limit, "Group="), after_prefix(limit, "SupplementaryGroups="));
}

/* "Nice=" of Nice=5, and "7:" of 7:1024:4096. */
static const char *name_of(struct pool *pool, const char *limit)
{
    return pool_strndup(pool, limit, strcspn(limit, "=:") + 1);
}

static const char *value_in(const struct strv *limits, const char *name)
{
    EACH_STRING (limit, *limits)
        if (after_prefix(*limit, name))
            return *limit + strlen(name);
    return NULL;
}

/* -1 reads as the highest number. */
static const char *lower_rlimit(struct pool *pool, const char *name, const char *old,
                                const char *now)
{
    uint64_t soft = strtoull(old, NULL, 10);
    uint64_t hard = strtoull(or_else(strchr(old, ':'), ":") + 1, NULL, 10),
             most = strtoull(or_else(strchr(now, ':'), ":") + 1, NULL, 10);

    hard = hard < most ? hard : most;
    return pool_printf(pool, "%s%" PRId64 ":%" PRId64, name, (int64_t)(soft < hard ? soft : hard),
                       (int64_t)hard);
}

static bool is_higher(const char *old, const char *now)
{
    return strtol(old, NULL, 10) > strtol(or_else(now, "0"), NULL, 10);
}

/* A higher number in these gives way to other work, which anyone may do. */
static bool only_yields(const char *limit, const struct strv *callers)
{
    static const char *const names[] = {"Nice=", "OOMScoreAdjust=", "CPUSchedulingPolicy="};

    EACH (name, names, ARRAY_SIZE(names))
        if (after_prefix(limit, *name))
            return is_higher(limit + strlen(*name), value_in(callers, *name));
    return streq(limit, "IOSchedulingClass=3") || streq(limit, "NoNewPrivileges=1");
}

/* Another primary group could read the retry's files, though not those of its run. */
static bool is_new_primary_group(const char *limit, const struct strv *old)
{
    const char *now = after_prefix(limit, "Group=");

    return now && strtol(now, NULL, 10) != strtol(or_else(value_in(old, "Group="), "-1"), NULL, 10);
}

struct strv inherit_again(struct pool *pool, const struct strv *old, const struct strv *callers)
{
    struct strv limits = {0};

    EACH_STRING (limit, *old) {
        const char *name = name_of(pool, *limit), *now = value_in(callers, name);
        if (ends_with(name, ":") && now)
            strv_add(pool, &limits, lower_rlimit(pool, name, *limit + strlen(name), now));
        else if (only_yields(*limit, callers) || ends_with(*limit, AS_MEMBER))
            strv_add(pool, &limits, *limit);
    }
    EACH_STRING (limit, *callers)
        if (after_prefix(*limit, "SupplementaryGroups=") ||
            (!value_in(&limits, name_of(pool, *limit)) && !is_new_primary_group(*limit, old)))
            strv_add_new(pool, &limits, *limit);
    return limits;
}

struct question {
    struct view *view;
    const struct run *run;
};

/* Returns the limits that stand, joined by commas. */
static const char *sift(void *data)
{
    const struct question *question = data;
    struct view *view = question->view;
    struct strv listed = {0}, kept = {0};
    struct account account;

    if (account_by_uid(view->pool, question->run->ticket.uid, &account, &view->error) >= 0)
        listed = groups_of_member(view->pool, &account);
    EACH_STRING (limit, question->run->limits) {
        const char *group = group_of(*limit);
        gid_t gid = group ? (gid_t)strtoul(group, NULL, 10) : 0;
        if (!group || (getgrgid(gid) && (!ends_with(group, AS_MEMBER) ||
                                         strv_has(&listed, pool_printf(view->pool, "%u", gid)))))
            strv_add(view->pool, &kept, *limit);
    }
    return strv_join(view->pool, &kept, ",");
}

int inherit_drop_lost_groups(struct view *view, struct run *run)
{
    bool has_groups = false;
    const char *kept;

    EACH_STRING (limit, run->limits)
        has_groups |= group_of(*limit) != NULL;
    if (!has_groups)
        return 0;
    int r = child_run(view->pool, "the name service", sift, &(struct question){view, run},
                      monotonic_usec() + LOOKUP_PATIENCE, &kept, &view->error);
    if (r >= 0)
        run->limits = split(view->pool, kept, ",");
    return r;
}
