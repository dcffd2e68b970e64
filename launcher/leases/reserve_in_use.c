#include "launcher/leases/reserve_in_use.h"

#include "launcher/allocate/allocate.h"
#include "launcher/fence/granting.h"
#include "launcher/holders/holders.h"
#include "launcher/holders/spared.h"
#include "launcher/holders/strays.h"
#include "launcher/leases/restore.h"
#include "launcher/records/counter.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"

static int reserve_for(struct view *view, struct all_records *records,
                       const struct account *account, const struct strv *open, bool dry_run,
                       struct strv *lines)
{
    const struct gres_list *list = &view->inventory.gres;
    struct grant lease = {.uid = account->uid,
                          .user = account->name,
                          .kind = GRANT_RESERVATION,
                          .idle_time = UNASKED_IDLE_TIME,
                          .note = "in use when gres was set up"};

    lease_start_clock(&lease, 0);
    EACH (gres, list->at, list->n)
        if (!gres_is_shared(gres) && gres_is_used_through(gres, open))
            grant_take(view->pool, &lease, gres, gres->count);
    if (!lease.n_gres)
        return 0;

    int r = dry_run ? 0 : lease_next_ids(view, records, 1, &lease.id);
    if (r >= 0 && !dry_run)
        r = granting_add(view, records, &lease);
    if (r >= 0)
        strv_add(view->pool, lines,
                 pool_printf(view->pool,
                             "%s is using %s, and keeps it as %s%s until it is idle for 1h",
                             lease.user, grant_describe_gres(view->pool, &lease),
                             dry_run ? "a reservation" : "reservation ", or_else(lease.id, "")));
    return r;
}

/* Users who shared a GPU so far both keep it, but nobody gains one that was leased already. */
static struct strv files_open_by(struct pool *pool, const struct holders *strays, uid_t uid,
                                 const struct strv *leased)
{
    struct strv open = {0};

    EACH (stray, strays->at, strays->n)
        if (stray->uid == uid)
            strv_add_except(pool, &open, &stray->files, leased);
    return open;
}

/* What is open and not in use stays free. No fence closes it, so it has to be watched. */
static int note_what_is_only_open(struct view *view, const struct all_records *records)
{
    struct holders holders = strays_find(view, records, NULL);
    struct strv listed = drivers_known_files(view->pool, &view->drivers, &view->inventory.gres);

    EACH (holder, holders.at, holders.n) {
        struct spared spared = {.holders = {holder, 1}};
        EACH_STRING (file, holder->files)
            if (strv_has(&listed, *file))
                strv_add(view->pool, &spared.early, *file);
        if (!spared.early.n || uid_is_system(holder->uid))
            continue;
        AUTO_FD int lock = lock_take(view, LOCK_USER, holder->uid);
        int r = lock < 0 ? lock : spared_add(view, holder->uid, &spared);
        if (r < 0)
            return r;
    }
    return 0;
}

int reserve_devices_in_use(struct view *view, bool dry_run, struct strv *lines)
{
    struct strv names = {0}, leased = {0};
    struct account account, *users = NULL;
    struct all_records records;
    size_t n_users = 0;

    if (!has_leases(view->node.source) || !view->node.has_inventory)
        return 0;
    int r = dry_run ? 0 : leases_restore(view);
    if (r >= 0)
        r = all_records_load(&view->store, &records, &view->error);
    if (r < 0)
        return r;

    view_ask_drivers(view, 0, LONG_DRIVER_PATIENCE);
    if (view->drivers.silence)
        strv_add(view->pool, lines,
                 pool_printf(view->pool, "%s, so each GPU that is open counts as in use",
                             view->drivers.silence));
    struct holders strays = strays_find(view, &records, &view->drivers);
    if (strays.cut_off)
        strv_add(view->pool, lines,
                 pool_printf(view->pool, "not every process was searched for a GPU: %s",
                             strays.cut_off));
    EACH (stray, strays.at, strays.n) {
        if (uid_is_system(stray->uid) ||
            account_by_uid(view->pool, stray->uid, &account, &view->error) < 0 ||
            strv_has(&names, account.name))
            continue;
        strv_add(view->pool, &names, account.name);
        *PUSH(view->pool, users, n_users) = account;
    }

    /* Only now, as the name service may hang. */
    AUTO_FD int lock = dry_run ? -1 : granting_begin(view, &records);
    r = dry_run ? 0 : (int)min_of(lock, 0);
    EACH_GRANT (grant, &records)
        grant_add_files(view->pool, grant, &leased);
    for (size_t i = 0; r >= 0 && i < n_users; i++) {
        struct strv open = files_open_by(view->pool, &strays, users[i].uid, &leased);
        r = reserve_for(view, &records, &users[i], &open, dry_run, lines);
    }
    if (r >= 0 && !dry_run && view->drivers.n_gpus)
        r = note_what_is_only_open(view, &records);
    if (!dry_run)
        gresd_wake(&view->store); /* it exports them */
    return r;
}
