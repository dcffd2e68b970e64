/* Waiting in the queue. The ticket's record is the place in it, so gresd may come and go. */
#include "launcher/cli/changes.h"
#include "launcher/cli/maintenance.h"
#include "launcher/cli/request.h"
#include "launcher/state/all_records.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

/* How long a request that is not yet in the queue waits for a gresd that has died under it. */
#define RESTART_PATIENCE (5 * USEC_PER_SEC)
#define RETRY_PAUSE (USEC_PER_SEC / 2)

static void interrupt(int signal)
{
    (void)signal;
}

/* Returns once the ticket has left the queue, at the deadline, or on SIGCONT. */
static void follow_ticket(const char *id, int64_t deadline, const sigset_t *mask,
                          struct error *shown)
{
    for (bool goes_on = true; goes_on && (!deadline || monotonic_usec() < deadline);) {
        FATAL_POOL(pool);
        struct store store = {&pool, STATE_DIRECTORY};
        AUTO_FD int watch = changes_watch(ARGV(ticket_path(&store, id)));
        struct ticket ticket;
        struct error line;
        if (ticket_load(&store, id, &ticket, &line) < 0 || ticket.refusal)
            return;
        error_set(&line, "request %s is number %d in the queue, waiting for %s", id, ticket.place,
                  ticket_describe_wait(&pool, &ticket, time(NULL)));
        if (!streq(line.text, shown->text))
            cli_say("%s", line.text);
        *shown = line;
        goes_on = changes_await(watch, deadline, mask);
    }
}

static int ask_and_wait(struct cli *cli, struct order *order, const sigset_t *mask,
                        struct reply *ret)
{
    struct error shown = {0};
    int64_t began = monotonic_usec();
    int64_t deadline = order->patience ? began + order->patience * USEC_PER_SEC : 0;
    bool queued = false;

    order->call.token = began;
    for (;;) {
        /* An immediate call is the last: it either gets the lease or leaves the queue. */
        order->call.immediate |= deadline && monotonic_usec() >= deadline;
        int r = cli_call(cli, "Lease", &order->call, ret, NULL);
        if (r >= 0 && !ret->queued)
            break;
        if (r >= 0) {
            queued = true;
            /* The bus allows each user only so many connections. */
            cli->bus = sd_bus_close_unref(cli->bus);
            follow_ticket(ret->id, deadline, mask, &shown);
            continue;
        }
        bool may_wait = (queued && !order->call.immediate) ||
                        (call_may_have_arrived(r) && monotonic_usec() < began + RESTART_PATIENCE);
        if (r == -EREMOTEIO || !may_wait)
            return r;
        (void)usleep(RETRY_PAUSE);
    }
    if (queued)
        cli_say("got lease %s after %s", ret->id,
                format_duration(cli->pool, (monotonic_usec() - began) / USEC_PER_SEC));
    if (ret->notice)
        cli_say("%s", ret->notice);
    return 0;
}

/* A progress line must not end or stop a waiter whose connection or terminal is gone. */
int order_lease(struct cli *cli, struct order *order, struct reply *ret)
{
    sighandler_t on_pipe = signal(SIGPIPE, SIG_IGN), on_output = signal(SIGTTOU, SIG_IGN),
                 on_continue = signal(SIGCONT, interrupt);
    sigset_t continued, before;

    maintenance_remind(cli);
    sigemptyset(&continued);
    sigaddset(&continued, SIGCONT);
    (void)sigprocmask(SIG_BLOCK, &continued, &before);
    int r = ask_and_wait(cli, order, &before, ret);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    (void)signal(SIGPIPE, on_pipe);
    (void)signal(SIGTTOU, on_output);
    (void)signal(SIGCONT, on_continue);
    return r;
}
