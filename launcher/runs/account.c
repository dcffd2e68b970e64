#include "launcher/runs/account.h"

#include <shadow.h>

#include "launcher/records/renew_terms.h"
#include "launcher/runs/cron_rules.h"
#include "launcher/util/child.h"

#define LOOKUP_PATIENCE (10 * USEC_PER_SEC)
#define DAY 86400

struct question {
    struct view *view;
    const struct run_owner *owner;
};

/* Returns what is wrong, or nothing. */
static const char *judge(void *data)
{
    const struct question *question = data;
    const struct run_owner *owner = question->owner;
    struct view *view = question->view;
    struct account account = {0};

    int r = account_by_uid(view->pool, owner->uid, &account, &view->error);
    if (r < 0 && r != -ENOENT)
        return view->error.text;
    if (owner_is_deleted(view, owner->uid, owner->user, account.name, owner->is_local))
        return USER_DELETED;
    if (r < 0)
        return pool_printf(view->pool, "the name service does not know %s", owner->user);

    const struct spwd *shadow = getspnam(account.name);
    if ((shadow && shadow->sp_expire >= 0 && time(NULL) / DAY >= shadow->sp_expire) ||
        cron_rules_say_expired(view->pool, account.name))
        return pool_printf(view->pool, "the account of %s has expired", owner->user);
    return "";
}

int run_account_check(struct view *view, const struct run_owner *owner)
{
    const char *problem;
    int r = child_run(view->pool, "the name service", judge, &(struct question){view, owner},
                      monotonic_usec() + LOOKUP_PATIENCE, &problem, &view->error);

    if (r < 0 || !*problem)
        return r;
    return fail(&view->error, streq(problem, USER_DELETED) ? EIDRM : EAGAIN, "%s", problem);
}
