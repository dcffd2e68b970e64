#include "launcher/cli/report_groups.h"

#include <grp.h>

#include "pam_gres/policy/account.h"

#define MOST_GROUPS 65536
#define NOGROUP 65534

static const char *group_name(struct pool *pool, gid_t gid)
{
    const struct group *group = getgrgid(gid);

    return group ? pool_strdup(pool, group->gr_name) : pool_printf(pool, "%u", gid);
}

static struct strv groups_of(struct pool *pool, const char *user, gid_t *gids)
{
    int64_t first_ordinary = first_ordinary_uid(pool);
    int count = MOST_GROUPS;
    struct account account;
    struct strv names = {0};

    if (account_look_up(pool, user, 0, &account) < 0) {
        strv_add(pool, &names, "(unknown)");
        return names;
    }
    if (getgrouplist(user, account.gid, gids, &count) < 0)
        count = 0;
    EACH (gid, gids, count) {
        const char *name =
            *gid >= first_ordinary && *gid != NOGROUP ? group_name(pool, *gid) : user;
        if (!streq(name, user))
            strv_add_new(pool, &names, name);
    }
    if (!names.n)
        strv_add(pool, &names, group_name(pool, account.gid));
    return names;
}

struct report report_by_group(struct pool *pool, const struct report *by_user)
{
    gid_t *gids = pool_alloc(pool, MOST_GROUPS, sizeof(*gids));
    struct report report = *by_user;

    report.totals = NULL;
    report.n_totals = 0;
    EACH (total, by_user->totals, by_user->n_totals) {
        struct strv groups = groups_of(pool, total->user, gids);
        EACH_STRING (group, groups)
            total_add(report_row_of(pool, &report, *group, NULL), total);
    }
    report_finish(&report);
    return report;
}
