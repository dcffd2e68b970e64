/* The methods that make runs: Submit and Retry. */
#include <limits.h>

#include "launcher/gresd/methods.h"
#include "launcher/runs/inherit.h"
#include "launcher/runs/retry.h"
#include "launcher/util/fatal_pool.h"

/* caller_identify() has shown the descriptor to be a memfd, so reading it cannot block. */
static int read_submission(struct exchange *exchange, struct submission *ret)
{
    struct view *view = exchange->view;
    struct stat status = {0};

    (void)fstat(exchange->caller->proof, &status);
    size_t size = (size_t)min_of(status.st_size, ATTACHMENT_LIMIT);
    char *text = pool_alloc(view->pool, size + 1, 1);
    if (!size || pread(exchange->caller->proof, text, size, 0) != status.st_size)
        return fail(&view->error, EMSGSIZE,
                    "the commands and their environment are missing, or take over %d MiB; submit "
                    "them in parts",
                    ATTACHMENT_LIMIT >> 20);
    return submission_parse(view->pool, text, ret, &view->error);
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

/* Returns 1 if an earlier try of the call has made the runs, which are then in the reply. */
static int draft(struct exchange *exchange, struct lease_request *ret, struct strv *ret_limits)
{
    struct view *view = exchange->view;
    struct call *call = &exchange->call;

    if (call->repeated &&
        runs_find_submitted(view, exchange->caller->uid, call->token, &exchange->reply.id) < 0)
        return fail(&view->error, EAGAIN, "%s" RETRY_ADVICE,
                    pool_strdup(view->pool, view->error.text));
    if (exchange->reply.id)
        return 1;
    if (call->within && !lease_number(call->within))
        return fail(&view->error, EINVAL, "-j takes the id of one reservation, not '%.60s'",
                    call->within);
    call->kind = GRANT_SUBMIT;
    int r = exchange_draft(exchange, scheduler_of(view->node.source)->to_submit, ret);
    return r < 0 ? r : read_limits(exchange, ret_limits);
}

int method_submit(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    struct lease_request request = {0};
    struct submission asked = {0};
    struct strv limits = {0};

    int r = draft(exchange, &request, &limits);
    if (r != 0)
        return r;
    if (!call->log || *call->log != '/' || strlen(call->log) >= PATH_MAX)
        return fail(&view->error, EINVAL, "the log needs a whole path");
    if ((r = read_submission(exchange, &asked)) < 0)
        return r;

    struct run model = {.ticket = {.request = call->request,
                                   .site = call->site,
                                   .within = call->within,
                                   .most_at_once = asked.most_at_once,
                                   .after = asked.after,
                                   .after_any = asked.after_any},
                        .log = call->log,
                        .command = asked.command,
                        .directory = asked.directory,
                        .launch = asked.launch,
                        .notifies = asked.notifies,
                        .limits = limits};
    r = runs_submit(view, &request, exchange->caller->process.id, &model, asked.tasks,
                    &exchange->reply.id);
    exchange->reply.notice = request.warning;
    return r;
}

int method_retry(struct exchange *exchange)
{
    const struct call *call = &exchange->call;
    struct retry retry = {.list = call->id,
                          .only_failed = call->failed,
                          .within = call->within,
                          .submitter = exchange->caller->process.id};
    struct lease_request request = {0};

    int r = draft(exchange, &request, &retry.limits);
    if (r != 0)
        return r;
    r = runs_retry(exchange->view, &request, &retry);
    exchange->reply.id = retry.ids;
    exchange->reply.problems = retry.problems;
    return r;
}
