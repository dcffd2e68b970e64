/* The Lease method. A caller may repeat it with the same token until it has its lease. */
#include "launcher/broker/ending.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/methods.h"
#include "launcher/broker/queue.h"
#include "launcher/broker/survey.h"
#include "pam_gres/base/quantity.h"

struct application {
    struct exchange *exchange;
    struct broker *broker;
    struct settings settings;
    struct ticket ticket;
    bool is_new;
    struct census census;
    struct grant lease; /* its id is NULL while the request waits */
};

static bool same_request(const struct ticket *ticket, uid_t uid, struct process_id asker,
                         int64_t token)
{
    return ticket->uid == uid && ticket->asker.pid == asker.pid &&
           ticket->asker.started == asker.started && ticket->token == token;
}

static struct ticket *find_ticket(struct application *application)
{
    EACH (ticket, application->census.tickets, application->census.n_tickets)
        if (same_request(&application->ticket, ticket->uid, ticket->asker, ticket->token))
            return ticket;
    return NULL;
}

static bool find_lease(struct application *application)
{
    EACH_GRANT (grant, &application->census)
        if (same_request(&application->ticket, grant->uid, grant->asker, grant->token))
            application->lease = *grant;
    return application->lease.id;
}

static int check_node(struct broker *broker)
{
    if (broker->node.source != SOURCE_LOCAL)
        return fail_no_leases(broker, source_ops(broker->node.source)->to_reserve);

    int r = survey_if_changed(broker);
    if (r >= 0 && broker->node.problem)
        return fail(&broker->error, EINVAL, "%s", broker->node.problem);
    return r;
}

static int draft_ticket(struct application *application)
{
    struct exchange *exchange = application->exchange;
    struct broker *broker = application->broker;
    struct settings *settings = &application->settings;
    const struct call *call = &exchange->call;
    struct account account;

    if (call->kind == GRANT_JOB || !request_asks(&call->request))
        return fail(&broker->error, EINVAL, "the request asks for nothing");
    if (call->kind == GRANT_RUN && call->user)
        return fail(&broker->error, EPERM, "a command runs in a lease of its own user");
    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = broker_settings(broker, &account, call->service, call->from, settings);
    if (r < 0)
        return r;

    application->ticket = (struct ticket){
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
    };
    return 0;
}

static int settle_time(struct application *application)
{
    struct broker *broker = application->broker;
    struct ticket *ticket = &application->ticket;
    int64_t *time = &ticket->request.time;

    if (ticket->max_time && *time > ticket->max_time)
        return fail(&broker->error, ERANGE, "%s is over your limit of MaxTime=%s",
                    format_duration(broker->pool, *time),
                    application->settings.of[SET_MAX_TIME].text);
    if (!*time)
        *time = application->settings.of[SET_DEFAULT_TIME].value;
    if (ticket->max_time && (!*time || *time > ticket->max_time))
        *time = ticket->max_time;
    return 0;
}

static int join_queue(struct application *application)
{
    struct broker *broker = application->broker;
    struct census *census = &application->census;
    struct ledger ledger = survey_ledger(broker, census);
    struct ticket *ticket = &application->ticket;
    struct demand demand;

    int r = settle_time(application);
    if (r >= 0)
        r = ticket_demand(broker->pool, &ledger, ticket, &demand, &broker->error);
    if (r >= 0)
        r = queue_check_room(census, ticket->uid, &broker->error);
    if (r >= 0 && !ticket->id)
        r = booking_next_id(broker, census, &ticket->id);
    if (r < 0)
        return r;
    *PUSH(broker->pool, census->tickets, census->n_tickets) = *ticket;
    application->is_new = true;
    return 0;
}

static int answer_waiting(struct application *application, const struct ticket *ticket)
{
    struct broker *broker = application->broker;
    struct reply *reply = &application->exchange->reply;

    if (!ticket)
        return fail(&broker->error, ESRCH, "the caller has exited");
    if (ticket->refusal || application->exchange->call.immediate) {
        (void)unlink(ticket_path(&broker->store, ticket->id));
        return ticket->refusal ? fail(&broker->error, ECANCELED, "%s", ticket->refusal)
                               : fail(&broker->error, EBUSY, "busy: it would have to wait for %s",
                                      ticket->waits_for);
    }
    *reply = (struct reply){.id = ticket->id, .queued = true};
    return application->is_new ? ticket_save(&broker->store, ticket, &broker->error) : 0;
}

static int apply(struct application *application)
{
    struct broker *broker = application->broker;
    AUTO_FD int lock = booking_begin(broker, &application->census);

    if (lock < 0)
        return lock;
    if (find_lease(application))
        return 0;

    int r = find_ticket(application) ? 0 : join_queue(application);
    if (r >= 0)
        r = queue_advance(broker, &application->census, application->ticket.id);
    if (r < 0 || find_lease(application))
        return r;
    return answer_waiting(application, find_ticket(application));
}

/* A command that has just exited should not make the next one fail with -I. */
static bool end_abandoned_leases(struct application *application)
{
    struct broker *broker = application->broker;
    bool any = false;
    pid_t witness;

    EACH_GRANT (grant, &application->census)
        if (lease_is_abandoned(broker, grant, &witness))
            any |= grant_end(broker, grant, "its last process exited") >= 0;
    return any;
}

static const char *lease_notice(const struct broker *broker, const struct grant *lease)
{
    if (!broker->node.set_up)
        return "nothing keeps others off this lease until an admin runs gres setup";
    if (!lease->unbound)
        return NULL;
    return pool_printf(broker->pool,
                       "too few of the cores bound to %s were free, so lease %s runs on CPUs %s; "
                       "--gres-flags=enforce-binding waits for bound ones",
                       grant_describe_gres(broker->pool, lease), lease->id,
                       idset_format(broker->pool, &lease->cpus));
}

static int hand_over(struct application *application)
{
    struct broker *broker = application->broker;
    const struct grant *lease = &application->lease;

    if (lease->state == GRANT_ENDING)
        return fail(&broker->error, ESTALE, "lease %s has ended: %s", lease->id,
                    or_else(lease->reason, "it is over"));

    application->exchange->reply =
        (struct reply){.id = lease->id, .notice = lease_notice(broker, lease)};
    int r = fence_sync(broker, lease->uid, FENCE_NEEDED);
    if (r >= 0 && lease->kind == GRANT_RUN)
        r = enter_grant(application->exchange, &application->settings, lease);
    if (r < 0) {
        struct error reason = broker->error;
        (void)grant_mark_ending(broker, &application->lease, "it could not be confined");
        broker->error = reason;
    }
    return r;
}

int method_lease(struct exchange *exchange)
{
    struct broker *broker = exchange->broker;
    struct application application = {.exchange = exchange, .broker = broker};

    int r = check_node(broker);
    if (r >= 0)
        r = caller_identify(broker->pool, exchange->caller, &broker->error);
    if (r >= 0)
        r = draft_ticket(&application);
    if (r >= 0)
        r = apply(&application);
    if (r == -EBUSY) {
        struct error busy = broker->error;
        r = end_abandoned_leases(&application) ? apply(&application)
                                               : fail(&broker->error, EBUSY, "%s", busy.text);
    }
    return r < 0 || !application.lease.id ? r : hand_over(&application);
}
