#include "launcher/cli/runs.h"

#include <stdlib.h>

#include "launcher/state/id_ranges.h"
#include "launcher/state/turns.h"
#include "launcher/util/fatal_pool.h"

static int compare_as_named(const void *left, const void *right, void *named)
{
    int64_t a = lease_number(((const struct run *)left)->ticket.id),
            b = lease_number(((const struct run *)right)->ticket.id);
    const struct id_range *of_a = id_ranges_find(named, a), *of_b = id_ranges_find(named, b);

    return of_a && of_b && of_a != of_b ? compare_numbers(of_a - of_b, 0) : compare_numbers(a, b);
}

int runs_fetch(struct cli *cli, const struct call *call, struct runs *ret)
{
    struct id_ranges named = id_ranges_of(cli->pool, call->id);
    struct reply reply = {.has_more = true};
    struct call page = *call;
    struct record rows;
    int r = 0;

    *ret = (struct runs){0};
    while (r >= 0 && reply.has_more) {
        page.past = ret->n ? lease_number(ret->at[ret->n - 1].ticket.id) : 0;
        r = cli_call(cli, "Run", &page, &reply, &rows);
        if (r >= 0)
            r = runs_read(&rows, ret, &cli->error);
    }
    /* The bus allows each user only so many connections. */
    cli->bus = sd_bus_close_unref(cli->bus);
    if (r >= 0 && !ret->n && !call->all && !call->recent)
        return fail(&cli->error, EPROTO, "gresd's reply has no run");
    if (named.n > 1 && ret->n)
        qsort_r(ret->at, ret->n, sizeof(*ret->at), compare_as_named, &named);
    return r;
}

static int compare_tickets(const void *left, const void *right)
{
    return compare_numbers(lease_number(((const struct ticket *)left)->id),
                           lease_number(((const struct ticket *)right)->id));
}

void runs_find_waits(struct pool *pool, const struct runs *runs)
{
    struct all_records queue = {0};
    bool any_waits = false;
    struct view view;

    EACH (run, runs->at, runs->n)
        any_waits |= !run->start && !run->end;
    if (!any_waits)
        return;
    view_load(pool, &view);
    (void)all_records_load(&view.store, &queue, &view.error);
    (void)tickets_load(&view, &queue, &view.error);
    if (!queue.n_tickets)
        return;
    qsort(queue.tickets, queue.n_tickets, sizeof(*queue.tickets), compare_tickets);
    EACH (run, runs->at, runs->n) {
        const struct ticket *found =
            bsearch(&run->ticket, queue.tickets, queue.n_tickets, sizeof(*found), compare_tickets);
        if (found) {
            run->ticket.waits_for = found->waits_for;
            run->ticket.estimate = found->estimate;
            run->ticket.fits_from = found->fits_from;
            run->ticket.fits_until = found->fits_until;
        }
    }
}

const char *run_describe_state(struct pool *pool, const struct run *run)
{
    struct run now = *run;

    if (run->end)
        return pool_printf(pool, "%s: %s",
                           run->start || run->restarts ? "has ended" : "never started",
                           or_else(run->reason, "it is over"));
    if (run->start)
        return "is running";
    runs_find_waits(pool, &(struct runs){&now, 1});
    return pool_printf(pool, "waits for %s", ticket_describe_wait(pool, &now.ticket, time(NULL)));
}

/* Once a call may have arrived, only gresd can tell whether it has made runs, by its token. */
int runs_call_until_certain(struct cli *cli, const char *method, struct call *call,
                            struct reply *ret)
{
    if (getentropy(&call->token, sizeof(call->token)) < 0)
        return fail_errno(&cli->error, "cannot name the request");
    call->token = (call->token & INT64_MAX) | 1;
    for (int tries = 0;; tries++) {
        int r = cli_call(cli, method, call, ret, NULL);
        bool is_certain = r == -EREMOTEIO
                              ? !ends_with(cli->error.text, RETRY_ADVICE)
                              : r >= 0 || (!call->repeated && !call_may_have_arrived(r));
        if (is_certain)
            return r;
        if (tries == 4)
            cli_say("waiting to hear whether it was accepted: %s", cli->error.text);
        call->repeated = true;
        (void)usleep(USEC_PER_SEC / 2);
    }
}
