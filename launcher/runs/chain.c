#include "launcher/runs/chain.h"

#include "launcher/runs/commit.h"

#define MOST_NEEDS 1000000 /* of one user */

struct resolving {
    struct db *db;
    const struct run_owner *owner;
    int64_t old_batch;
    struct chain *chain;
};

static bool find_latest(const struct resolving *resolving, int64_t number, struct run *ret)
{
    struct db *db = resolving->db;
    bool is_known = run_row_get(db, lease_id(db->view->pool, number), false, ret);

    while (is_known && resolving->old_batch && lease_number(ret->retried_as) > number) {
        number = lease_number(ret->retried_as);
        is_known = run_row_get(db, ret->retried_as, false, ret);
    }
    return is_known;
}

static int fail_broken(const struct resolving *resolving, const struct run *run)
{
    struct view *view = resolving->db->view;

    return fail(&view->error, ECANCELED, "it would wait for %s to succeed, but %s; %s",
                run->ticket.id, run_tell_outcome(view->pool, run),
                resolving->old_batch ? "retry both" : "retry that, or give --after-any");
}

static int resolve_list(const struct resolving *resolving, bool must_succeed, const char **list)
{
    struct db *db = resolving->db;
    struct pool *pool = db->view->pool;
    struct chain *chain = resolving->chain;
    struct id_ranges latest = {0};
    struct numbers numbers;
    struct run run;

    int r = runs_named(db, resolving->owner, *list,
                       resolving->old_batch ? resolving->old_batch - 1 : INT64_MAX, &numbers);
    if (r < 0)
        return r;
    EACH (number, numbers.at, numbers.n) {
        if (!find_latest(resolving, *number, &run))
            continue;
        if (run.end && must_succeed && run_state_of(&run) != RUN_SUCCEEDED)
            return fail_broken(resolving, &run);
        if (run.end)
            continue;
        *PUSH(pool, chain->at, chain->n) =
            (struct need){.run = lease_number(run.ticket.id), .must_succeed = must_succeed};
        id_ranges_add(pool, &latest, lease_number(run.ticket.id));
    }
    if (resolving->old_batch)
        *list = id_ranges_format(pool, &latest);
    return db->result;
}

int chain_resolve(struct db *db, const struct run_owner *owner, int64_t old_batch,
                  struct ticket *ticket, struct chain *ret)
{
    struct resolving resolving = {db, owner, old_batch, ret};

    *ret = (struct chain){0};
    int r = resolve_list(&resolving, true, &ticket->after);
    if (r >= 0)
        r = resolve_list(&resolving, false, &ticket->after_any);
    ticket->awaits = ret->n;
    if (r >= 0 && ret->n && needs_count(db, owner->uid) + (int64_t)ret->n > MOST_NEEDS)
        return fail(&db->view->error, EDQUOT,
                    "your runs would wait for over %d runs in all; submit them as an array",
                    MOST_NEEDS);
    return r;
}

void chain_add(struct db *db, const struct chain *chain, struct id_range batch)
{
    EACH (need, chain->at, chain->n)
        need_row_add(db, (struct need){batch, need->run, need->must_succeed});
}
