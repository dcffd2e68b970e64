/* The methods for runs that have been submitted: Run, Hold, Unhold and Top. */
#include "launcher/gresd/methods.h"
#include "launcher/runs/change.h"
#include "launcher/runs/describe.h"

static int find_asker(struct exchange *exchange, struct run_owner *ret)
{
    struct view *view = exchange->view;

    *ret = (struct run_owner){.uid = exchange->caller->uid};
    if (!has_leases(view->node.source))
        return fail_no_leases(view, scheduler_of(view->node.source)->to_submit);
    return exchange_caller_name(exchange, &ret->user);
}

int method_runs(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    struct run_question question = {
        .list = call->id, .all_open = call->all, .recent = call->recent, .past = call->past};
    struct runs runs;

    int r = find_asker(exchange, &question.asker);
    if (r == -EPERM ||
        (r >= 0 && ((r = runs_describe(view, &question, &runs)) == -ENOENT || r == -E2BIG)))
        return r;
    if (r < 0)
        return fail(&view->error, -r, "%s" RETRY_ADVICE, pool_strdup(view->pool, view->error.text));
    exchange->reply.has_more = r;
    EACH (run, runs.at, runs.n)
        run_write(&exchange->rows, run);
    return 0;
}

static int move(struct exchange *exchange, enum move how)
{
    struct run_owner asker;

    int r = find_asker(exchange, &asker);
    return r < 0 ? r
                 : runs_move(exchange->view, asker.uid ? &asker : NULL, exchange->call.id, how,
                             &exchange->reply.id, &exchange->reply.problems);
}

int method_hold(struct exchange *exchange)
{
    return move(exchange, MOVE_HOLD);
}

int method_unhold(struct exchange *exchange)
{
    return move(exchange, MOVE_UNHOLD);
}

int method_top(struct exchange *exchange)
{
    return move(exchange, MOVE_TO_TOP);
}
