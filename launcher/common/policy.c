#include "launcher/common/policy.h"

const char *setting_text(const struct settings *settings, enum setting_id id)
{
    return settings->of[id].value ? settings->of[id].text : NULL;
}

int64_t settings_shared_memory(const struct settings *settings, int64_t ram)
{
    int64_t value = settings->of[SET_SHARED_MEMORY].value, page = sysconf(_SC_PAGESIZE);
    return value >= 0 ? value : ram / page * -value / 100 * page;
}

int account_by_uid(struct pool *pool, uid_t uid, struct account *ret, struct error *error)
{
    int r = account_look_up(pool, NULL, uid, ret);
    if (r == -ENOENT)
        return fail(error, ENOENT, "there is no user with uid %u", uid);
    return r < 0 ? fail_result(error, r, "cannot look up uid %u", uid) : 0;
}
