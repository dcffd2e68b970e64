#include "launcher/broker/books.h"

#include "launcher/broker/log.h"
#include "pam_gres/confine/cgroup.h"

bool slice_is_active(struct broker *broker, uid_t uid)
{
    /* Setting limits on a stopped slice leaves an empty cgroup behind, without them. */
    return cgroup_populated(broker->pool, cgroup_of_user(broker->pool, uid, NULL));
}

static struct scopes load_scopes(struct broker *broker, uid_t uid, bool remove_dead)
{
    struct scopes all = {0}, alive = {0};
    struct error ignored;

    (void)store_load_scopes(&broker->store, uid, &all, &ignored);
    EACH (scope, all.at, all.n) {
        if (cgroup_populated(broker->pool, cgroup_of_user(broker->pool, uid, scope->unit)))
            *PUSH(broker->pool, alive.at, alive.n) = *scope;
        else if (remove_dead)
            store_remove(&broker->store, uid, "scope.", scope->unit);
    }
    return alive;
}

struct scopes scopes_alive(struct broker *broker, uid_t uid)
{
    return load_scopes(broker, uid, false);
}

struct scopes scopes_forget_dead(struct broker *broker, uid_t uid)
{
    return load_scopes(broker, uid, true);
}

int grant_lock(struct broker *broker, struct grant *grant)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, grant->uid);
    struct grant now;

    if (lock < 0)
        return lock;
    if (store_reload_grant(&broker->store, grant, &now, &broker->error) < 0 ||
        now.state == GRANT_ENDING)
        return fail(&broker->error, ESTALE, "%s %s has just ended", grant_noun(grant), grant->id);
    *grant = now;
    return take_fd(&lock);
}

int grant_publish(struct broker *broker, const struct grant *grant)
{
    struct event event = grant_event(broker, "grant", grant, grant_kind_names[grant->kind]);

    int r = store_save_grant(&broker->store, grant, &broker->error);
    if (r >= 0)
        (void)journal_event(broker->pool, &event, "granted to %s: %s", grant->user,
                            grant_describe(broker->pool, grant, time(NULL)));
    return r;
}
