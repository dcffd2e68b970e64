/* The methods of a submitted run's user: Submit and Run. */
#include <limits.h>

#include "launcher/gresd/methods.h"
#include "launcher/runs/change.h"
#include "launcher/runs/inherit.h"
#include "launcher/runs/submit.h"
#include "launcher/util/fatal_pool.h"

/* caller_identify() has shown the descriptor to be a memfd, so reading it cannot block. */
static int read_launch(struct exchange *exchange, const char **ret)
{
    struct view *view = exchange->view;
    struct stat status = {0};

    (void)fstat(exchange->caller->proof, &status);
    size_t size = (size_t)min_of(status.st_size, ATTACHMENT_LIMIT);
    char *text = pool_alloc(view->pool, size + 1, 1);
    if (!size || pread(exchange->caller->proof, text, size, 0) != status.st_size)
        return fail(&view->error, EMSGSIZE,
                    "the command and its environment are missing, or over the limit of %d MiB",
                    ATTACHMENT_LIMIT >> 20);
    *ret = text;
    return 0;
}

static int read_limits(struct exchange *exchange, struct strv *limits)
{
    struct view *view = exchange->view;
    const struct caller *caller = exchange->caller;
    struct account account;

    int r = account_by_uid(view->pool, caller->uid, &account, &view->error);
    if (r >= 0 && (!inherit_from(view->pool, caller->pid, &account, limits) ||
                   process_await(caller->pidfd, 0)))
        return fail(&view->error, ESRCH, "the caller has exited, or is another program now");
    return r;
}

int method_submit(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct run run = {.log = exchange->call.log};
    struct lease_request request = {0};

    if (exchange->call.repeated &&
        run_find_submitted(view, exchange->caller->uid, exchange->call.token, &exchange->reply.id) <
            0)
        return fail(&view->error, EAGAIN, "%s" RETRY_ADVICE,
                    pool_strdup(view->pool, view->error.text));
    if (exchange->reply.id)
        return 0;
    exchange->call.kind = GRANT_SUBMIT;
    int r = exchange_draft(exchange, scheduler_of(view->node.source)->to_submit, &request);
    if (r >= 0 && (!run.log || *run.log != '/' || strlen(run.log) >= PATH_MAX))
        r = fail(&view->error, EINVAL, "the log needs a whole path");
    if (r >= 0)
        r = read_launch(exchange, &run.launch);
    if (r >= 0)
        r = read_limits(exchange, &run.limits);
    request.ticket.asker = (struct process_id){0};
    request.ticket.site = exchange->call.site;
    if (r >= 0)
        r = run_submit(view, &request, exchange->caller->process.id, &run);
    exchange->reply.id = run.ticket.id;
    return r;
}

int method_run(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct run_owner owner = {.uid = exchange->caller->uid};
    struct run run;

    if (!has_leases(view->node.source))
        return fail_no_leases(view, scheduler_of(view->node.source)->to_submit);
    int r = exchange_caller_name(exchange, &owner.user);
    if (r >= 0 && (r = run_describe(view, &owner, exchange->call.id, &run)) == -ENOENT)
        return fail(&view->error, ENOENT, "you have no submitted run %s%son %s; see gres history",
                    or_else(exchange->call.id, ""), exchange->call.id ? " " : "", view->node.name);
    if (r < 0)
        return fail(&view->error, -r, "%s" RETRY_ADVICE, pool_strdup(view->pool, view->error.text));
    run_write(&exchange->rows, &run);
    return 0;
}
