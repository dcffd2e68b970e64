#include "launcher/records/renew_terms.h"

#include <stdlib.h>

#include "launcher/inventory/gpu_memory.h"
#include "launcher/records/mark_ending.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/child.h"
#include "pam_gres/policy/decision.h"

#define LOOKUP_PATIENCE (3 * USEC_PER_SEC)
#define SETTLED_SECONDS 10

struct renewal {
    struct view *view;
    uid_t uid;
};

/* A tool that rewrites the file in place leaves it short for a moment. */
static bool passwd_is_settled(void)
{
    struct stat status;

    return stat("/etc/passwd", &status) == 0 && uid_is_local(0) &&
           llabs(time(NULL) - status.st_mtime) >= SETTLED_SECONDS;
}

/*
 * A directory that is down knows no user either. So an account counts as deleted only if its uid
 * has a new owner, or if it has left /etc/passwd.
 */
bool owner_is_deleted(struct view *view, uid_t uid, const char *user, const char *name_of_uid,
                      bool was_local)
{
    struct account owner;
    struct error ignored;

    /* A lease that was recovered without its owner's name has the uid in its place. */
    if ((name_of_uid ? streq(user, name_of_uid) : !was_local || !passwd_is_settled()) ||
        streq(user, pool_printf(view->pool, "%u", uid)))
        return false;
    int r = account_by_name(view->pool, user, &owner, &ignored);
    return r == -ENOENT || (r >= 0 && owner.uid != uid);
}

static int end_leases_of_deleted(struct view *view, uid_t uid, const char *name_of_uid,
                                 bool was_local)
{
    struct holdings holdings;

    int r = store_load_holdings(&view->store, uid, &holdings, &view->error);
    EACH (grant, holdings.grants, holdings.n_grants) {
        if (r < 0 || !KIND(grant)->is_lease || grant->state == GRANT_ENDING ||
            !owner_is_deleted(view, uid, grant->user, name_of_uid, was_local))
            continue;
        r = grant_mark_ending(view, grant, BECAUSE(END_USER_DELETED, USER_DELETED));
        r = r == -ESTALE ? 0 : r;
        gresd_wake(&view->store);
    }
    return r;
}

/* After a slow lookup, another worker may have recorded what a newer policy says. */
static bool policy_is_outdated(const struct view *view)
{
    struct stat status;
    return view->policy.stamp && stat(view->policy.path, &status) == 0 &&
           file_stamp(&status) != view->policy.stamp;
}

static int save_if_changed(struct view *view, uid_t uid, const struct terms *terms)
{
    struct text old = {.pool = view->pool}, new = {.pool = view->pool};
    struct terms recorded = terms_load(view, uid);

    row_write(&old, &terms_row, &recorded);
    row_write(&new, &terms_row, terms);
    if (streq(text_get(&old), text_get(&new)))
        return 0;
    return store_save_user_record(&view->store, uid, "terms", "", &new, &view->error);
}

int terms_renew(struct view *view, uid_t uid)
{
    struct terms old = terms_load(view, uid);
    struct account account = {0};
    struct settings settings;

    int found = account_by_uid(view->pool, uid, &account, &view->error);
    int r = found < 0 && found != -ENOENT
                ? found
                : end_leases_of_deleted(view, uid, account.name, old.local);
    if (r >= 0)
        r = user_settings_of_uid(view, uid, &settings);
    /* Drop an exemption that cannot be confirmed, or the login would get no fence. */
    if (r < 0 && old.exempt)
        store_remove(&view->store, uid, "terms", "");
    if (r < 0 || policy_is_outdated(view))
        return r;

    struct terms terms = {
        .user = account.name,
        .local = uid_is_local(uid),
        .exempt = settings.of[SET_EXEMPT].value,
        .needs_grant = no_grant_rule(&settings, view->node.source) == NO_GRANT_DENY,
        .grace = settings.of[SET_KILL_GRACE].value,
        .quota = setting_text(&settings, SET_MAX_GRES),
        .max_time = settings.of[SET_MAX_TIME].value,
        .idle_time = settings.of[SET_IDLE_TIME].value,
        .idle_load = (int)settings.of[SET_IDLE_LOAD].value,
        .has_times = true,
        .memory = {settings.of[SET_LOGIN_MEMORY].value,
                   settings_shared_memory(&settings, node_memory(&view->inventory))},
    };
    return save_if_changed(view, uid, &terms);
}

static const char *run_renewal(void *data)
{
    const struct renewal *renewal = data;
    return terms_renew(renewal->view, renewal->uid) < 0 ? renewal->view->error.text : "";
}

int terms_renew_quickly(struct view *view, uid_t uid)
{
    const char *problem;

    int r = child_run(view->pool, "the name service", run_renewal, &(struct renewal){view, uid},
                      monotonic_usec() + LOOKUP_PATIENCE, &problem, &view->error);
    return r >= 0 && *problem ? fail(&view->error, EIO, "%s", problem) : r;
}
