/* Sets the fence of a user for whom another daemon is about to start something. */
#include "launcher/fence/fence.h"
#include "launcher/fence/inner_slices.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/restore.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/renew_terms.h"
#include "launcher/state/kept_fences.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/unit.h"

int exchange_fence(struct exchange *exchange, const struct account *account, struct holdings *ret)
{
    struct view *view = exchange->view;

    (void)leases_restore(view);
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
    if (r >= 0)
        r = exchange_fence(exchange, &account, &holdings);
    if (r < 0 || !exchange->reply.id || !has_leases(exchange->view->node.source))
        return r;
    exchange->reply.id = inner_slice_name(exchange->view->pool, account.uid, SLICE_OF_DAEMONS, 0);
    return inner_slice_prepare(exchange->view, account.uid, exchange->reply.id, NULL);
}

/* The proxy cannot name a user, but it can show a connection that the user has made to it. */
int method_fence_peer(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct holdings holdings;
    struct account account;
    uint64_t number;
    uid_t uid = exchange->caller->peer_owner;

    if (uid == NO_PEER)
        return fail(&view->error, ENOTSOCK, "the request does not come with a local connection");
    int r = account_by_uid(view->pool, uid, &account, &view->error);
    /* A container that mounts the socket may run as any uid. That one is fenced by its number. */
    if (r == -ENOENT)
        account = (struct account){.name = pool_printf(view->pool, "%u", uid), .uid = uid};
    if (r >= 0 || r == -ENOENT)
        r = exchange_fence(exchange, &account, &holdings);
    if (r < 0 || terms_load(view, uid).exempt)
        return r;
    if (getentropy(&number, sizeof(number)) < 0)
        return fail_errno(&view->error, "cannot name a slice");
    /* In audit mode too, or the container would still be unfenced once the node enforces. */
    exchange->reply.id = has_leases(view->node.source)
                             ? inner_slice_name(view->pool, uid, SLICE_OF_CONTAINER, number)
                             : unit_slice_name(view->pool, uid);
    return fence_keep(view, uid);
}

/* Before a container starts: its slice gets what the peer has, if that is its creator. */
int method_place_container(struct exchange *exchange)
{
    struct view *view = exchange->view;
    uid_t uid;

    if (!inner_slice_parse(exchange->call.id, SLICE_OF_CONTAINER, &uid))
        return fail(&view->error, EINVAL, "the request names no slice of a container");
    return has_leases(view->node.source)
               ? inner_slice_prepare(view, uid, exchange->call.id,
                                     cgroup_of_process(view->pool, exchange->caller->peer_pid))
               : 0;
}

int method_fence_kept(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct all_records users = {0};

    (void)leases_restore(view);
    int r = kept_fences_add(view, &users);
    EACH (user, users.users, users.n_users) {
        /* Without terms the user is fenced, so a directory that is not up yet lets nobody out. */
        if (!terms_load(view, user->uid).user)
            (void)terms_renew_quickly(view, user->uid);
        if (fence_sync(view, user->uid, FENCE_NEEDED) < 0)
            strv_add(
                view->pool, &exchange->reply.problems,
                pool_printf(view->pool, "the fence of uid %u: %s", user->uid, view->error.text));
    }
    return r;
}
