/* Setting up a server that is in use: who has a GPU open keeps it. */
#include "launcher/broker/queue.h"
#include "launcher/broker/upkeep.h"

/* Nobody asked for these reservations, so nobody will remember to release them. */
#define ADOPTED_IDLE_TIME 3600

static int adopt_for(struct broker *broker, struct census *census, const struct account *account,
                     const struct strv *open, bool dry_run, struct strv *lines)
{
    const struct gres_list *list = &broker->inventory.gres;
    struct grant lease = {.uid = account->uid,
                          .user = account->name,
                          .kind = GRANT_RESERVATION,
                          .start = time(NULL),
                          .last_used = time(NULL),
                          .idle_time = ADOPTED_IDLE_TIME,
                          .note = "in use when gres was set up"};

    EACH (gres, list->at, list->n)
        if (!gres_is_shared(gres) && gres_is_used_through(gres, open))
            grant_take(broker->pool, &lease, gres, gres->count);
    if (!lease.n_gres)
        return 0;

    int r = dry_run ? 0 : booking_next_id(broker, census, &lease.id);
    if (r >= 0 && !dry_run)
        r = booking_add(broker, census, &lease);
    if (r >= 0)
        strv_add(broker->pool, lines,
                 pool_printf(broker->pool,
                             "%s is using %s, and keeps it as %s%s until it is idle for 1h",
                             lease.user, grant_describe_gres(broker->pool, &lease),
                             dry_run ? "a reservation" : "reservation ", or_else(lease.id, "")));
    return r;
}

/* Users who shared a GPU so far both keep it, but nobody gains one that was leased already. */
static struct strv files_open_by(struct pool *pool, const struct holders *strays, uid_t uid,
                                 const struct strv *leased)
{
    struct strv open = {0};

    EACH (stray, strays->at, strays->n)
        EACH_STRING (file, stray->files)
            if (stray->uid == uid && !strv_has(leased, *file))
                strv_add_new(pool, &open, *file);
    return open;
}

int adopt_devices_in_use(struct broker *broker, bool dry_run, struct strv *lines)
{
    struct strv done = {0}, leased = {0};
    struct census census;

    if (broker->node.source != SOURCE_LOCAL || !broker->node.surveyed)
        return 0;
    AUTO_FD int lock = dry_run ? -1 : booking_begin(broker, &census);
    int r = dry_run ? census_load(&broker->store, &census, &broker->error) : lock;
    if (r < 0)
        return r;

    EACH_GRANT (grant, &census)
        grant_add_files(broker->pool, grant, &leased);

    struct holders strays = holders_stray(broker->pool, &broker->node, &census);
    EACH (stray, strays.at, strays.n) {
        struct account account;
        if (uid_is_system(stray->uid) ||
            account_by_uid(broker->pool, stray->uid, &account, &broker->error) < 0 ||
            strv_has(&done, account.name))
            continue;
        strv_add(broker->pool, &done, account.name);
        struct strv open = files_open_by(broker->pool, &strays, stray->uid, &leased);
        r = adopt_for(broker, &census, &account, &open, dry_run, lines);
        if (r < 0)
            return r;
    }
    return 0;
}
