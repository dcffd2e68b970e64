/* The Trace method: which job on another host an ssh connection comes from. */
#include "launcher/gresd/methods.h"

#include <arpa/inet.h>

#include "launcher/records/log.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define TRACE_PATIENCE (2 * USEC_PER_SEC)

static bool is_endpoint(const char *address, const char *port)
{
    struct in6_addr parsed;

    return inet_pton(strchr(address, ':') ? AF_INET6 : AF_INET, address, &parsed) == 1 &&
           parse_number(port, UINT16_MAX, &(int64_t){0});
}

int method_trace(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    struct scheduler_context context = view_scheduler_context(view, TRACE_PATIENCE);
    struct strv words = split(view->pool, exchange->call.connection, " ");
    struct holdings holdings;
    struct account account;

    if (words.n != 4 || !is_endpoint(words.at[0], words.at[1]) ||
        !is_endpoint(words.at[2], words.at[3]))
        return fail(&view->error, EINVAL, "a connection is two addresses, each with its port");
    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = store_load_holdings(&view->store, account.uid, &holdings, &view->error);
    if (r < 0 || !scheduler->job_of_connection)
        return r;

    /* Only a host of one of the user's jobs is ever asked. */
    EACH (grant, holdings.grants, holdings.n_grants) {
        if (!strv_has(&grant->peers, words.at[0]))
            continue;
        r = scheduler->job_of_connection(&context, words.at, &exchange->reply.id, &view->error);
        if (r < 0)
            log_problem("cannot tell which job of %s the login from %s comes from: %s",
                        account.name, words.at[0], view->error.text);
        break;
    }
    return r;
}
