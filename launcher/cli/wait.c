/* Waiting in the queue. The ticket's record is the place in it, so gresd may come and go. */
#include <poll.h>
#include <sys/inotify.h>

#include "launcher/broker/census.h"
#include "launcher/cli/request.h"
#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"

#define LOOK_INTERVAL_MS 1000
/* How long a request that is not yet in the queue waits for a gresd that has died under it. */
#define RESTART_PATIENCE (5 * USEC_PER_SEC)
#define RETRY_PAUSE (USEC_PER_SEC / 2)

static void sleep_until_change(int inotify, int64_t deadline)
{
    struct pollfd watched = {.fd = inotify, .events = POLLIN};
    int64_t left = deadline ? (deadline - monotonic_usec()) / 1000 + 1 : LOOK_INTERVAL_MS;
    char events[4096];

    if (poll(&watched, 1, (int)max_of(min_of(left, LOOK_INTERVAL_MS), 0)) > 0)
        while (read(inotify, events, sizeof(events)) > 0)
            continue;
}

/* Returns once the ticket has left the queue, or at the deadline. */
static void follow_ticket(const char *id, int64_t deadline)
{
    AUTO_FD int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    struct error shown = {0}, line;

    /* Without the watch, looking once a second still works. */
    (void)inotify_add_watch(inotify, STATE_DIRECTORY "/queue", IN_DELETE | IN_MOVED_TO);
    while (!deadline || monotonic_usec() < deadline) {
        FATAL_POOL(pool);
        struct store store = {&pool, STATE_DIRECTORY};
        struct ticket ticket;
        if (ticket_load(&store, id, &ticket, &line) < 0 || ticket.refusal)
            return;
        error_set(&line, "request %s is number %d in the queue, waiting for %s", id, ticket.place,
                  or_else(ticket.waits_for, "its turn"));
        if (!streq(line.text, shown.text))
            cli_say("%s", line.text);
        shown = line;
        sleep_until_change(inotify, deadline);
    }
}

/* Whether the call may have arrived, or may soon: gresd died, or is too busy. */
static bool is_passing(int result)
{
    return result == -ETIMEDOUT || result == -ECONNRESET || result == -ENOBUFS;
}

int order_lease(struct cli *cli, struct order *order, struct reply *ret)
{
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
            follow_ticket(ret->id, deadline);
            continue;
        }
        bool may_wait = (queued && !order->call.immediate) ||
                        (is_passing(r) && monotonic_usec() < began + RESTART_PATIENCE);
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
