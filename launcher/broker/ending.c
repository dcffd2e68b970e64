#include "launcher/broker/ending.h"

#include <fcntl.h>

#include "launcher/broker/books.h"
#include "launcher/broker/burial.h"
#include "launcher/broker/evict.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/log.h"
#include "launcher/broker/systemd.h"
#include "launcher/broker/terminal.h"
#include "launcher/util/memory.h"
#include "launcher/util/process.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/policy/decision.h"

/* For sshd to pass the last message on before it is stopped. */
#define READING_PAUSE (USEC_PER_SEC / 4)

enum fate scope_fate(const struct scope *scope, const char *id, bool user_has_another)
{
    if (!strv_has(&scope->grants, id))
        return FATE_UNTOUCHED;
    return !scope->command && (scope->stays || user_has_another) ? FATE_NARROWED : FATE_STOPPED;
}

void scope_narrow(struct pool *pool, struct scope *scope, const char *id,
                  const struct holdings *holdings)
{
    struct strv grants = {0};
    struct grant rest = {0};

    EACH_STRING (other, scope->grants) {
        const struct grant *grant = holdings_find(holdings, *other);
        if (streq(*other, id) || !grant || grant->state == GRANT_ENDING)
            continue;
        strv_add(pool, &grants, *other);
        grant_merge(pool, &rest, grant);
    }
    scope->grants = grants;
    scope->cpus = idset_common(&scope->cpus, &rest.cpus);
    scope->files = (struct strv){0};
    grant_add_files(pool, &rest, &scope->files);
    /* A login that only another job keeps alive must not gain memory by losing its own. */
    if (!grants.n && scope->stays)
        scope->memory = 0;
}

/* For a full /run: overwriting needs no room, and no state's name is shorter than this one. */
static int mark_in_place(struct broker *broker, const struct grant *grant)
{
    static const char key[] = " State=";
    const char *path = store_user_path(&broker->store, grant->uid, "grant.", grant->id);
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    struct file file;

    int r = file_read(broker->pool, path, &file, &broker->error);
    const char *found = r < 0 ? NULL : strstr(file.data, key);
    if (!found)
        return fail(&broker->error, EINVAL, "%s: the record has no state", path);

    const char *state = found + strlen(key);
    const char *mark = pool_printf(broker->pool, "%-*s", (int)strcspn(state, " \n"),
                                   grant_state_names[GRANT_ENDING]);
    if (pwrite(fd, mark, strlen(mark), state - file.data) < 0)
        return fail_errno(&broker->error, "cannot write %s", path);
    /* A login between its phases goes by the directory: see store_stamp(). */
    (void)utimensat(AT_FDCWD, store_user_path(&broker->store, grant->uid, "", ""), NULL, 0);
    return 0;
}

static int mark(struct broker *broker, struct grant *grant, const char *reason)
{
    grant->state = GRANT_ENDING;
    grant->reason = reason;
    return store_save_grant(&broker->store, grant, &broker->error) < 0
               ? mark_in_place(broker, grant)
               : 0;
}

int grant_mark_ending(struct broker *broker, struct grant *grant, const char *reason)
{
    AUTO_FD int lock = grant_lock(broker, grant);
    return lock < 0 ? lock : mark(broker, grant, reason);
}

int grant_mark_unless_extended(struct broker *broker, struct grant *grant, const char *reason)
{
    int64_t end = grant->end;
    AUTO_FD int lock = grant_lock(broker, grant);

    if (lock >= 0 && grant->end != end)
        return fail(&broker->error, EAGAIN, "lease %s has just been extended", grant->id);
    return lock < 0 ? lock : mark(broker, grant, reason);
}

/* Each unit in the slice but the logins that stay, and the user's manager, which they need. */
static void add_whole_slice(struct broker *broker, uid_t uid, const struct scopes *scopes,
                            struct strv *cgroups)
{
    struct pool *pool = broker->pool;
    struct strv units = cgroup_children(pool, cgroup_of_user(pool, uid, NULL)), spared = {0};

    EACH (scope, scopes->at, scopes->n)
        if (scope->stays)
            strv_add(pool, &spared, scope->unit);
    if (spared.n)
        strv_add(pool, &spared, pool_printf(pool, "user@%u.service", uid));
    EACH_STRING (unit, units)
        if (!strv_has(&spared, *unit) && !after_prefix(*unit, "user-runtime-dir@"))
            strv_add_new(pool, cgroups, cgroup_of_user(pool, uid, *unit));
}

static void narrow(struct broker *broker, struct scope *scope, const char *id,
                   const struct holdings *holdings)
{
    struct limits limits = {0};

    scope_narrow(broker->pool, scope, id, holdings);
    if (holdings->fenced)
        limits_of_scope(broker->pool, &broker->node, scope, &limits);
    if (systemd_limit(broker, scope->unit, &limits, LIMIT_ALL) < 0 ||
        store_save_scope(&broker->store, holdings->uid, scope, &broker->error) < 0)
        log_problem("%s", broker->error.text);
}

/* Narrows the scopes that stay, and says what has to go. */
static int plan_eviction(struct broker *broker, const struct grant *grant, struct eviction *ret)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, grant->uid);
    struct settings settings;
    struct holdings holdings;

    int r = lock < 0 ? lock
                     : store_load_holdings(&broker->store, grant->uid, &holdings, &broker->error);
    if (r < 0)
        return r;
    bool known = broker_settings_of_uid(broker, grant->uid, &settings) >= 0;
    bool confined =
        broker_enforces(broker) && (known ? !settings.of[SET_EXEMPT].value : holdings.fenced);
    bool another = holdings_count_live(&holdings) + holdings.damaged_ids.n > 0;
    struct scopes scopes = scopes_alive(broker, grant->uid);

    *ret = (struct eviction){
        .grant = grant, .scan = confined, .grace = settings.of[SET_KILL_GRACE].value};
    EACH (scope, scopes.at, scopes.n) {
        enum fate fate = scope_fate(scope, grant->id, another || !confined);
        const char *cgroup = cgroup_of_user(broker->pool, grant->uid, scope->unit);
        if (fate == FATE_STOPPED && !broker->node.audit)
            strv_add(broker->pool, &ret->cgroups, cgroup);
        else if (fate != FATE_UNTOUCHED)
            narrow(broker, scope, grant->id, &holdings);
        else if (confined && scope->grants.n)
            strv_add(broker->pool, &ret->others, cgroup);
    }
    if (confined && known && !another &&
        no_grant_rule(&settings, broker->node.source) == NO_GRANT_DENY)
        add_whole_slice(broker, grant->uid, &scopes, &ret->cgroups);
    return 0;
}

/* Torque cannot find a job's processes once they leave its session; our scope has them all. */
static void add_job_scope(struct broker *broker, struct eviction *eviction)
{
    struct source_context context = broker_source(broker, 0);

    if (eviction->grant->source != SOURCE_TORQUE || broker->node.audit)
        return;

    const char *cgroup = torque_source.job_cgroup(&context, eviction->grant->id);
    if (cgroup && !streq(cgroup, cgroup_of_process(broker->pool, getpid())))
        strv_add(broker->pool, &eviction->cgroups, cgroup);
}

static void close_books(struct broker *broker, const struct grant *grant)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, grant->uid);
    struct event event = grant_event(broker, "end", grant, grant->reason);
    struct holdings holdings;

    (void)journal_event(broker->pool, &event, "ended %s %s of %s (%s): %s", grant_noun(grant),
                        grant->id, grant->user, grant_describe_gres(broker->pool, grant),
                        grant->reason);
    if (grant->kind == GRANT_JOB)
        job_bury(broker, grant->uid, grant->id);
    if (store_load_holdings(&broker->store, grant->uid, &holdings, &broker->error) < 0)
        return;
    (void)scopes_forget_dead(broker, grant->uid);
    if (streq(holdings.choice, grant->id))
        store_remove(&broker->store, grant->uid, "choice", "");

    const struct grant *recorded = holdings_find(&holdings, grant->id);
    if (recorded && recorded->recorded == grant->recorded)
        store_remove(&broker->store, grant->uid, "grant.", grant->id);
}

static void note_stuck(struct broker *broker, const struct grant *grant)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, grant->uid);
    struct error ignored;
    struct grant now;

    if (lock < 0 || store_reload_grant(&broker->store, grant, &now, &ignored) < 0)
        return;
    now.stuck = true;
    (void)store_save_grant(&broker->store, &now, &ignored);
}

static int carry_out(struct broker *broker, const struct grant *grant)
{
    struct eviction eviction;

    if (!broker->node.audit && terminals_tell(broker, grant, "%s %s has ended: %s",
                                              grant_noun(grant), grant->id, grant->reason))
        (void)usleep(READING_PAUSE);

    /* If the fence does not narrow, the holders still go, and the rest is tried again later. */
    int narrowed = fence_sync(broker, grant->uid, 0);
    struct error why_not = broker->error;
    int r = plan_eviction(broker, grant, &eviction);
    if (r < 0)
        return r;
    add_job_scope(broker, &eviction);
    r = evict(broker, &eviction);
    if (r == -EBUSY && !grant->stuck)
        note_stuck(broker, grant);
    if (r < 0)
        return r;
    if (narrowed < 0 && slice_is_active(broker, grant->uid))
        return fail(&broker->error, EAGAIN, "%s", why_not.text);
    close_books(broker, grant);
    return 0;
}

int grant_end(struct broker *broker, const struct grant *grant, const char *reason)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_END, hash_text(0, grant->id));
    struct grant now;

    if (lock < 0)
        return lock;
    int r = store_reload_grant(&broker->store, grant, &now, &broker->error);
    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return r;

    r = now.state == GRANT_ENDING ? 0 : grant_mark_ending(broker, &now, reason);
    if (r < 0 && r != -ESTALE)
        return r;
    now.reason = or_else(now.reason, or_else(reason, "it is over"));
    return carry_out(broker, &now);
}
