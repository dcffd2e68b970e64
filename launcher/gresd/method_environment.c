/* The Environment method: a grant's variables, for a shell that stays where it is. */
#include "launcher/gresd/methods.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/grant/environment.h"

int method_environment(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct grant wanted = {0}, visible = {0};
    struct holdings holdings;
    struct settings settings;
    struct account account;

    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = user_settings(view, &account, NULL, NULL, &settings);
    if (r >= 0)
        r = exchange->call.id ? exchange_find_grant(exchange, &settings, &holdings, &wanted)
                              : exchange_prepare(exchange, &account, false, &holdings);
    if (r < 0)
        return r;

    /* In a scope of some grants only those open; in the bare fence, all of the user's do. */
    struct strv own = exchange_own_grants(exchange, holdings.uid);
    EACH (grant, holdings.grants, holdings.n_grants) {
        if (grant->state != GRANT_ACTIVE || (own.n && !strv_has(&own, grant->id)))
            continue;
        grant_merge(view->pool, &visible, grant);
        if (!exchange->call.id && (own.n || grant_joinable(grant)))
            grant_merge(view->pool, &wanted, grant);
    }
    struct strv ids = split(view->pool, wanted.id, ",");
    if (own.n && !strv_within(&ids, &own))
        return fail(&view->error, EPERM, "this shell is confined to %s; use gres shell -j %s",
                    strv_join(view->pool, &own, ","), wanted.id);

    struct visibility visibility = {
        .style = (enum visible_devices)settings.of[SET_VISIBLE_DEVICES].value,
        .in_bare_fence = !own.n,
        .unfiltered = !holdings.fenced,
        .among = &visible};
    if (!wanted.id)
        wanted = (struct grant){.id = "", .source = view->node.source};
    return grant_environment(view->pool, &wanted, visibility, &exchange->reply.variables);
}
