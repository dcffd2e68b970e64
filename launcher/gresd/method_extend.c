/* The Extend method. */
#include "launcher/enforce/grant_records.h"
#include "launcher/gresd/methods.h"
#include "launcher/state/user_settings.h"
#include "pam_gres/base/quantity.h"

static int longest_time(struct exchange *exchange, const struct grant *lease, int64_t *ret)
{
    struct settings settings;
    struct account account;

    *ret = 0;
    if (exchange->caller->uid == 0)
        return 0;
    int r = exchange_account(exchange, &account);
    if (r >= 0)
        r = user_settings(exchange->view, &account, NULL, NULL, &settings);
    if (r < 0)
        return r;
    /* A login's limit may come from a Service= or From= line, which only that login matched. */
    *ret = lease->kind == GRANT_LOGIN ? lease->max_time : settings.of[SET_MAX_TIME].value;
    return r;
}

static int extend(struct exchange *exchange, struct grant *lease, int64_t longest)
{
    struct view *view = exchange->view;
    int64_t more = exchange->call.request.time;
    AUTO_FD int lock = grant_lock(view, lease);

    if (lock < 0)
        return lock;
    if (!lease->end)
        return fail(&view->error, EINVAL, "lease %s has no time limit to extend", lease->id);

    if (lease->passed && exchange->caller->uid != 0 &&
        access(ticket_path(&view->store, lease->passed), F_OK) == 0)
        return fail(
            &view->error, EPERM,
            "lease %s went ahead of request %s because it ends in time, and that still waits",
            lease->id, lease->passed);

    int64_t room = max_of(longest - (lease->end - lease->start), 0);
    if (longest && more > room)
        return fail(&view->error, ERANGE, "MaxTime=%s caps the total: lease %s can have %s more",
                    format_duration(view->pool, longest), lease->id,
                    room ? format_duration(view->pool, room) : "no");
    lease->end += more;
    exchange->reply.id = lease->id;
    exchange->reply.notice = grant_describe(view->pool, lease, time(NULL));
    int r = grant_save(view, lease);
    if (r >= 0)
        reservation_keep(view, lease);
    return r;
}

int method_extend(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct all_records records;
    struct grant lease = {0};
    int64_t longest;

    if (!exchange->call.id || !exchange->call.request.time)
        return fail(&view->error, EINVAL, "extending takes a lease and a time");
    int r = all_records_load(&view->store, &records, &view->error);
    if (r >= 0)
        r = exchange_find_lease(exchange, &records, scheduler_info(view->node.source)->to_extend,
                                &lease);
    if (r >= 0)
        r = longest_time(exchange, &lease, &longest);
    return r < 0 ? r : extend(exchange, &lease, longest);
}
