#include "launcher/gresd/dispatch.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "launcher/gresd/methods.h"
#include "launcher/gresd/worker.h"
#include "launcher/node/open.h"

/* Users together cannot take all the workers, so logins, which call as root, always get some. */
#define ROOT_WORKERS 32
#define USERS_WORKERS 32
#define WORKERS_PER_USER 4
#define CALLS_PER_USER 128
#define USERS_CALLS 2048
#define WORKER_SECONDS 95 /* over the longest KillGrace= and the wait after it */

struct pending {
    struct pending *next;
    struct dispatcher *dispatcher;
    sd_bus_message *message; /* owns the request's text and the proof */
    const struct method *method;
    const char *request;
    struct caller caller;
    uid_t payer; /* whose limits it counts against */
    bool running;
    const struct pending *leader; /* the running call whose answer it will get too; or NULL */
};

struct call_counts {
    int own, of_users;
};

static void start_waiting_calls(struct dispatcher *dispatcher);

static struct call_counts count_calls(const struct dispatcher *dispatcher, uid_t uid,
                                      bool only_running)
{
    struct call_counts counts = {0};

    for (const struct pending *call = dispatcher->calls; call; call = call->next) {
        if (only_running && !call->running)
            continue;
        counts.own += call->payer == uid;
        counts.of_users += call->payer != 0;
    }
    return counts;
}

static void answer(struct pending *call, bool succeeded, const char *text)
{
    struct pending **link = &call->dispatcher->calls;
    struct error reason;

    /* The bus takes only whole UTF-8. */
    error_set(&reason, "%s", succeeded ? "" : text);
    if (succeeded)
        (void)sd_bus_reply_method_return(call->message, "s", text);
    else if (sd_bus_reply_method_errorf(call->message, GRESD_REFUSED, "%s", reason.text) < 0)
        (void)sd_bus_reply_method_errorf(call->message, GRESD_REFUSED, "gresd refused");

    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    sd_bus_message_unref(call->message);
    free(call);
}

static void answer_all(struct pending *leader, bool succeeded, const char *text)
{
    for (struct pending *call = leader->dispatcher->calls, *next; call; call = next) {
        next = call->next;
        if (call->leader == leader)
            answer(call, succeeded, text);
    }
    answer(leader, succeeded, text);
}

static bool is_same_question(const struct pending *a, const struct pending *b)
{
    return a != b && a->method == b->method && a->method->shared &&
           a->caller.uid == b->caller.uid && streq(a->request, b->request);
}

/* A worker that began before a call came may have missed what it asks about, so the call waits. */
static bool is_being_asked(const struct pending *call)
{
    for (const struct pending *other = call->dispatcher->calls; other; other = other->next)
        if (other->running && is_same_question(call, other))
            return true;
    return false;
}

static const char *run_call(struct view *view, void *data)
{
    struct pending *call = data;
    return method_answer(call->method, view, &call->caller, call->request);
}

static void on_call_done(void *data, bool succeeded, const char *text)
{
    struct pending *call = data;
    struct dispatcher *dispatcher = call->dispatcher;
    bool changes_grants = call->method->changes_grants;

    answer_all(call, succeeded, text);
    if (changes_grants)
        background_tick(dispatcher->background);
    start_waiting_calls(dispatcher);
}

static void start_waiting_calls(struct dispatcher *dispatcher)
{
    for (struct pending *call = dispatcher->calls, *next; call; call = next) {
        next = call->next;
        if (call->running || (call->method->shared && is_being_asked(call)))
            continue;
        struct call_counts counts = count_calls(dispatcher, call->payer, true);
        if (call->payer == 0 ? counts.own >= ROOT_WORKERS
                             : counts.own >= WORKERS_PER_USER || counts.of_users >= USERS_WORKERS)
            continue;

        struct work work = {
            run_call,       on_call_done,
            call,           call->caller.proof,
            WORKER_SECONDS, call->method->takes_back ? root_open_to_end : root_open};
        call->running = true;
        if (worker_start(dispatcher->background->event, &work) < 0) {
            answer(call, false, "gresd cannot start a worker" RETRY_ADVICE);
            continue;
        }
        for (struct pending *other = next; other; other = other->next)
            if (is_same_question(call, other))
                other->leader = call;
    }
}

static int read_call(sd_bus_message *message, struct pending *call)
{
    CLEANUP(sd_bus_creds_unrefp) sd_bus_creds *creds = NULL;

    /* Without SD_BUS_CREDS_AUGMENT these are the kernel's, from when the caller connected. */
    int r = sd_bus_query_sender_creds(message, SD_BUS_CREDS_EUID | SD_BUS_CREDS_PID, &creds);
    if (r >= 0)
        r = sd_bus_creds_get_euid(creds, &call->caller.uid);
    if (r >= 0)
        r = sd_bus_creds_get_pid(creds, &call->caller.pid);
    return r < 0 ? r : sd_bus_message_read(message, "sh", &call->request, &call->caller.proof);
}

static int on_message(sd_bus_message *message, void *data, sd_bus_error *error)
{
    struct dispatcher *dispatcher = data;
    struct pending call = {.dispatcher = dispatcher, .caller.called = monotonic_usec()};
    struct error refusal;

    EACH (method, methods, n_methods)
        if (sd_bus_message_is_method_call(message, GRESD_NAME, method->name) > 0)
            call.method = method;
    if (!call.method)
        return 0;
    /* The bus limits only the calls that await a reply. */
    if (!sd_bus_message_get_expect_reply(message))
        return 1;
    if (!sd_bus_message_has_signature(message, "sh") || read_call(message, &call) < 0)
        return sd_bus_error_set(error, GRESD_REFUSED, "a request is a record and a descriptor");
    if (strlen(call.request) > CALL_SIZE_LIMIT)
        return sd_bus_error_setf(error, GRESD_REFUSED, "the request is over the limit of %d bytes",
                                 CALL_SIZE_LIMIT);
    if (call.method->callers == DOCKER_PROXY)
        caller_meet_proxy(&call.caller);
    if (method_admit(call.method, &call.caller, &refusal) < 0)
        return sd_bus_error_set(error, GRESD_REFUSED, refusal.text);
    uid_t peer = call.caller.peer_owner;
    /* Docker's proxy calls for many users, of whom none may hold up the others. */
    call.payer = peer != NO_PEER && peer != 0 ? peer : call.caller.uid;
    struct call_counts counts = count_calls(dispatcher, call.payer, false);
    if (call.caller.uid != 0 && (counts.own >= CALLS_PER_USER || counts.of_users >= USERS_CALLS))
        return sd_bus_error_set(error, SD_BUS_ERROR_LIMITS_EXCEEDED, "too many requests at once");

    struct pending **link = &dispatcher->calls;
    while (*link)
        link = &(*link)->next;
    *link = malloc(sizeof(call));
    if (!*link)
        return -ENOMEM;
    call.message = sd_bus_message_ref(message);
    **link = call;
    start_waiting_calls(dispatcher);
    return 1;
}

int dispatcher_start(struct dispatcher *dispatcher, sd_bus *bus)
{
    int r = sd_bus_add_object(bus, NULL, GRESD_PATH, on_message, dispatcher);
    return r < 0 ? r : sd_bus_request_name(bus, GRESD_NAME, 0);
}
