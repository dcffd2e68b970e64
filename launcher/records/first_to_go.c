#include "launcher/records/first_to_go.h"

#include <syslog.h>

#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/terminal.h"
#include "launcher/state/terms.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/confine/cgroup.h"

#define RECORD "first-to-go"

static const struct field fields[] = {
    FIELD("Grants", struct first_to_go, grants),
    FIELD("Why", struct first_to_go, why),
    FIELD("Kills", struct first_to_go, kills),
    FIELD("LimitHits", struct first_to_go, limit_hits),
    FIELD("NodeKills", struct first_to_go, node_kills),
};
static const struct row_type row = RECORD_TYPE("FirstToGo", 1, struct first_to_go, fields);

/* Returns false if the slice is gone, and so has no counts. */
static bool read_counts(struct pool *pool, uid_t uid, struct first_to_go *work)
{
    const char *events =
        file_value(pool, CGROUP_ROOT "%s/memory.events", cgroup_of_user(pool, uid, NULL));

    work->kills = statistic(events, "\noom_kill ");
    work->limit_hits = statistic(events, "\noom ");
    work->node_kills = statistic(file_value(pool, "/proc/vmstat"), "\noom_kill ");
    return events;
}

static bool load(struct view *view, uid_t uid, struct first_to_go *ret)
{
    return row_load(view->pool, store_user_path(&view->store, uid, RECORD, ""), &row, ret,
                    &(struct error){0}) >= 0 &&
           ret->why;
}

bool first_to_go_is_recorded(const struct view *view, uid_t uid)
{
    return access(store_user_path(&view->store, uid, RECORD, ""), F_OK) == 0;
}

static void tell(struct view *view, uid_t uid, const struct first_to_go *work)
{
    struct event event = {.name = "kill",
                          .priority = LOG_NOTICE,
                          .uid = uid,
                          .user = terms_load(view, uid).user,
                          .reason = work->why};
    const char *slice = cgroup_of_user(view->pool, uid, NULL);
    const char *where = work->grants.n ? pool_printf(view->pool, "in lease %s",
                                                     strv_join(view->pool, &work->grants, ","))
                                       : "outside any lease";
    struct grant lease;

    EACH_STRING (id, work->grants) {
        if (store_load_grant(&view->store, uid, *id, &lease, &(struct error){0}) < 0)
            continue;
        lease.shortage = work->why;
        (void)grant_save(view, &lease);
    }
    (void)journal_event(view->pool, &event, "the kernel killed a process of %s %s: %s",
                        or_else(event.user, "a user"), where, work->why);
    (void)terminals_tell_in(view, uid, &(struct strv){&slice, 1},
                            "the kernel killed a process of yours %s: %s", where, work->why);
}

void first_to_go_replace(struct view *view, uid_t uid, const struct first_to_go *next)
{
    struct first_to_go before, now = next ? *next : (struct first_to_go){0};
    bool has_slice = read_counts(view->pool, uid, &now), was_recorded = load(view, uid, &before);

    if (next)
        (void)store_save_row(&view->store, uid, RECORD, "", &row, &now, &(struct error){0});
    else
        store_remove(&view->store, uid, RECORD, "");
    if (!was_recorded)
        return;
    /* A kill at one of the user's own limits does not come from a shortage on the node. */
    if (has_slice && now.kills >= before.kills
            ? now.kills > before.kills && now.limit_hits == before.limit_hits
            : now.node_kills > before.node_kills)
        tell(view, uid, &before);
}

const char *reason_with_shortage(struct view *view, struct grant *lease, const char *reason)
{
    struct first_to_go work;
    struct grant now;

    if (load(view, lease->uid, &work))
        first_to_go_replace(view, lease->uid, &work);
    if (store_reload_grant(&view->store, lease, &now, &(struct error){0}) >= 0)
        lease->shortage = now.shortage;
    if (!lease->shortage || strstr(reason, lease->shortage))
        return reason;
    return pool_printf(view->pool, "%s; the kernel killed a process of it: %s", reason,
                       lease->shortage);
}
