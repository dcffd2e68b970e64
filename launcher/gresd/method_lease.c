/* The Lease method. */
#include "launcher/ending/end_grant.h"
#include "launcher/fence/caps.h"
#include "launcher/fence/fence.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/login_lease.h"
#include "launcher/leases/queue.h"
#include "launcher/leases/request.h"
#include "launcher/node/refresh_node.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lease_commands.h"
#include "launcher/records/renew_terms.h"
#include "launcher/state/user_settings.h"
#include "pam_gres/base/quantity.h"

#define LONGEST_HAND_OVER (120 * USEC_PER_SEC)

static int check_node(struct view *view, const struct call *call, const char *instead)
{

    if (!has_leases(view->node.source))
        return fail_no_leases(view, instead);

    if (!KIND(call)->supervised)
        queue_ask_drivers(view, &call->request);
    int r = node_refresh_if_changed(view);
    if (r >= 0 && view->node.problem)
        return fail(&view->error, EINVAL, "%s", view->node.problem);
    return r;
}

static int draft_ticket(struct exchange *exchange, struct lease_request *request)
{
    struct view *view = exchange->view;
    struct settings *settings = &request->settings;
    const struct call *call = &exchange->call;
    bool has_command = KIND(call)->has_command;
    struct account account;

    if (!KIND(call)->is_lease || (!KIND(call)->supervised && !request_asks(&call->request)))
        return fail(&view->error, EINVAL, "the request asks for nothing");
    if (has_command && call->user)
        return fail(&view->error, EPERM, "a command runs in a lease of its own user");
    if (call->request.yields && !KIND(call)->supervised)
        return fail(&view->error, EINVAL, "--yield is for a submitted run");
    if (!has_command && call->request.signal)
        return fail(&view->error, EINVAL, "--signal is for a lease that has a command");
    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = exchange->booked_for
                ? user_settings_at(view, &account, exchange->booked_for, settings)
                : user_settings(view, &account, call->service, call->from, settings);
    if (r < 0)
        return r;

    (void)terms_renew(view, account.uid);
    request->ticket = (struct ticket){
        .uid = account.uid,
        .user = account.name,
        .kind = call->kind,
        .request = call->request,
        .asker = exchange->caller->process.id,
        .token = call->token,
        .since = time(NULL),
        .quota = setting_text(settings, SET_MAX_GRES),
        .max_time = settings->of[SET_MAX_TIME].value,
        .idle_time = settings->of[SET_IDLE_TIME].value,
        .idle_load = (int)settings->of[SET_IDLE_LOAD].value,
    };
    return 0;
}

static const char *lease_notice(const struct view *view, const struct grant *lease)
{
    if (!view->node.set_up)
        return "nothing keeps others off this lease until an admin runs gres setup";
    if (!lease->unbound)
        return NULL;
    return pool_printf(view->pool,
                       "too few of the cores bound to %s were free, so lease %s runs on CPUs %s; "
                       "--gres-flags=enforce-binding waits for bound ones",
                       grant_describe_gres(view->pool, lease), lease->id,
                       idset_format(view->pool, &lease->cpus));
}

static int hand_over(struct exchange *exchange, struct lease_request *request)
{
    struct view *view = exchange->view;
    struct grant *lease = &request->lease;

    if (lease->state == GRANT_ENDING)
        return fail(&view->error, ESTALE, "lease %s has ended: %s", lease->id,
                    or_else(lease->reason, "it is over"));

    exchange->reply = (struct reply){.id = lease->id, .notice = lease_notice(view, lease)};
    lease_keep_command(view, lease, exchange->call.command);
    int r = fence_sync(view, lease->uid, FENCE_NEEDED);
    if (r >= 0 && KIND(lease)->outlasts_reboot && (r = lasting_sync(view, DISK_PATIENCE)) < 0)
        error_wrap(&view->error, "the reservation would not outlast a reboot");
    if (r >= 0)
        r = KIND(lease)->has_command ? enter_grant(exchange, &request->settings, lease)
                                     : caps_sync(view, lease->uid, false);
    if (r < 0) {
        /* A caller can repeat its request long after it has had the use of the lease. */
        bool is_new = monotonic_usec() < lease->recorded + LONGEST_HAND_OVER;
        struct error reason = view->error;
        (void)grant_mark_ending(view, lease,
                                BECAUSE(is_new ? END_NOT_BEGUN : END_UNSTATED, reason.text));
        view->error = reason;
    }
    return r;
}

int exchange_draft(struct exchange *exchange, const char *instead, struct lease_request *ret)
{
    struct view *view = exchange->view;

    int r = check_node(view, &exchange->call, instead);

    return r < 0 ? r : draft_ticket(exchange, ret);
}

int method_lease(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct lease_request request = {.immediate = exchange->call.immediate};

    if (KIND(&exchange->call)->supervised)
        return fail(&view->error, EINVAL, "a run is submitted with the Submit method");
    int r = exchange_draft(exchange, scheduler_info(view->node.source)->to_reserve, &request);
    if (r >= 0)
        r = (exchange->call.kind == GRANT_LOGIN ? lease_for_login : lease_request)(view, &request);
    if (r < 0)
        return r;
    exchange->reply = (struct reply){.id = request.waiting_as, .queued = true};
    return request.lease.id ? hand_over(exchange, &request) : 0;
}
