#include "launcher/state/user_settings.h"

#include "launcher/util/moment.h"

/* Returns 1 or 0, or fails if a group that might say 1 cannot be looked up. */
static int skips_the_module(struct view *view, const struct account *account, struct error *error)
{
    int result = uid_is_system(account->uid);

    EACH_STRING (group, view->node.exempt_groups) {
        int r = result > 0 ? 0 : account_in_group(account, *group, error);
        result = r ? r : result;
    }
    return result;
}

static int resolve(struct view *view, struct subject subject, struct settings *ret)
{
    int r = view->policy_problem ? fail(&view->error, EINVAL, "%s", view->policy_problem)
                                 : policy_resolve(&view->policy, &subject, ret, &view->error);
    if (r < 0)
        *ret = view->policy.everyone;
    if (skips_the_module(view, &subject.account, &(struct error){0}) <= 0)
        return r;
    ret->of[SET_EXEMPT] = (struct setting){.text = "yes", .value = 1};
    return 0;
}

int user_settings(struct view *view, const struct account *account, const char *service,
                  const char *from, struct settings *ret)
{
    struct subject subject = subject_at(account, time(NULL) + view->node.utc_offset);

    subject.service = service;
    subject.from = from;
    return resolve(view, subject, ret);
}

int user_settings_at(struct view *view, const struct account *account, int64_t date,
                     struct settings *ret)
{
    return resolve(view, subject_at(account, date + moment_utc_offset(date)), ret);
}

int user_settings_of_uid(struct view *view, uid_t uid, struct settings *ret)
{
    struct account account;
    int r = account_by_uid(view->pool, uid, &account, &view->error);

    *ret = view->policy.everyone;
    if (r >= 0)
        r = user_settings(view, &account, NULL, NULL, ret);
    if (r >= 0 && !ret->of[SET_EXEMPT].value)
        r = skips_the_module(view, &account, &view->error);
    return r;
}

bool user_is_exempt(struct view *view, uid_t uid)
{
    struct settings settings;

    return user_settings_of_uid(view, uid, &settings) >= 0 && settings.of[SET_EXEMPT].value;
}
