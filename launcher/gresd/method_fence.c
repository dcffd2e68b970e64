/* Sets the fence of a user for whom another daemon is about to start something. */
#include "launcher/enforce/fence.h"
#include "launcher/enforce/terms.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/restore.h"
#include "launcher/state/kept_fences.h"
#include "pam_gres/confine/unit.h"

int exchange_fence(struct exchange *exchange, const struct account *account, struct holdings *ret)
{
    struct view *view = exchange->view;

    (void)leases_restore(view, false);
    /* A scheduler that does not answer leaves the fence narrower, and no less safe. */
    int r = exchange_prepare(exchange, account, false, ret);
    exchange->reply.notice = NULL;
    if (r >= 0 && ret->had_fence)
        exchange->reply.id = unit_slice_name(view->pool, account->uid);
    return r < 0 ? r : 0;
}

int method_fence(struct exchange *exchange)
{
    struct holdings holdings;
    struct account account;

    int r = exchange_account(exchange, &account);
    return r < 0 ? r : exchange_fence(exchange, &account, &holdings);
}

/* The caller cannot name a user, but it can show a connection that the user has made to it. */
int method_fence_peer(struct exchange *exchange)
{
    struct view *view = exchange->view;
    uid_t uid = exchange->caller->peer.uid;
    struct holdings holdings;
    struct account account;

    if (uid == NO_PEER)
        return fail(&view->error, ENOTSOCK, "the request does not come with a local connection");
    int r = account_by_uid(view->pool, uid, &account, &view->error);
    if (r >= 0)
        r = exchange_fence(exchange, &account, &holdings);
    if (r < 0 || terms_load(view, uid).exempt)
        return r;
    /* In audit mode too, or the container would still be unfenced once the node enforces. */
    exchange->reply.id = unit_slice_name(view->pool, uid);
    return fence_keep(view, uid);
}

int method_fence_kept(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct all_records users = {0};

    (void)leases_restore(view, false);
    kept_fences_add(view, &users);
    EACH (user, users.users, users.n_users) {
        /* Without terms the user is fenced, so a directory that is not up yet lets nobody out. */
        if (!terms_load(view, user->uid).user)
            (void)terms_renew_quickly(view, user->uid);
        if (fence_sync(view, user->uid, FENCE_NEEDED) < 0)
            strv_add(
                view->pool, &exchange->reply.problems,
                pool_printf(view->pool, "the fence of uid %u: %s", user->uid, view->error.text));
    }
    return 0;
}
