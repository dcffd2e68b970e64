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

    /* In a filtered scope only its grants open; in the bare fence, all of the user's do. */
    const struct scope *scope = exchange_own_scope(exchange, holdings.uid);
    bool filtered = scope_is_filtered(scope);
    struct strv own = {0};
    EACH (grant, holdings.grants, holdings.n_grants) {
        bool is_own =
            strv_has(&scope->grants, grant->id) || (scope->follows && grant_joinable(grant));
        if (grant->state != GRANT_ACTIVE || (filtered && !is_own))
            continue;
        strv_add(view->pool, &own, grant->id);
        grant_merge(view->pool, &visible, grant);
        if (!exchange->call.id && (is_own || grant_joinable(grant)))
            grant_merge(view->pool, &wanted, grant);
    }
    struct strv ids = split(view->pool, wanted.id, ",");
    if (!strv_within(&ids, &own))
        return fail(&view->error, EPERM, "this shell is confined to %s; use gres shell -j %s",
                    own.n ? strv_join(view->pool, &own, ",") : "your reservations", wanted.id);
    struct visibility visibility = {
        .style = (enum visible_devices)settings.of[SET_VISIBLE_DEVICES].value,
        .in_bare_fence = !filtered,
        .unfiltered = !holdings.fenced,
        .among = &visible};
    if (!wanted.id)
        wanted = (struct grant){.id = "", .source = view->node.source};
    return grant_environment(view->pool, &wanted, visibility, &exchange->reply.variables);
}
