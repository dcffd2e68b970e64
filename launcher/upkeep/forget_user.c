#include "launcher/upkeep/forget_user.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "launcher/fence/fence_memory.h"
#include "launcher/fence/own_filter.h"
#include "launcher/records/lock.h"
#include "launcher/records/systemd.h"
#include "launcher/state/places.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/unit.h"

/* Longer than a login takes from its admission to its first process, and than an answer lives. */
#define GONE_SECONDS 120

bool fence_remove_drop_ins(struct view *view, const char *name, const char *mark)
{
    struct pool *pool = view->pool;
    const char *number = after_prefix(name, "user-");
    int64_t uid;
    static const char *const properties[] = {"DevicePolicy", "DeviceAllow", "AllowedCPUs",
                                             "AllowedMemoryNodes"};
    const char *directory = pool_printf(pool, RUNTIME_DROP_INS "/%s", name);
    const char *devices = file_value(pool, "%s/50-DeviceAllow.conf", directory);

    if (!devices || !strstr(devices, mark) || !number || !scan_number(&number, &uid))
        return false;
    if (fence_memory_was_set(view, (uid_t)uid))
        (void)unlink(pool_printf(pool, "%s/50-MemoryMax.conf", directory));
    EACH (property, properties, ARRAY_SIZE(properties))
        (void)unlink(pool_printf(pool, "%s/50-%s.conf", directory, *property));
    (void)rmdir(directory);
    return true;
}

static bool remove_if_gone(struct view *view, uid_t uid)
{
    const char *directory = store_user_path(&view->store, uid, "", "");
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    struct holdings holdings;
    struct stat status;

    if (lock < 0 || slice_is_active(view, uid) || stat(directory, &status) < 0 ||
        llabs(time(NULL) - status.st_mtime) < GONE_SECONDS ||
        store_load_holdings(&view->store, uid, &holdings, &view->error) < 0 || holdings.n_grants ||
        holdings.damaged_ids.n)
        return false;
    /* A failed unit in it keeps the slice loaded, and with it a fence that only the record
     * explains. */
    if (systemd_has_loaded(view, unit_slice_name(view->pool, uid)))
        return false;

    struct strv names = names_in(view->pool, "%s", directory);
    if (holdings.had_fence || fence_memory_was_set(view, uid))
        (void)fence_remove_drop_ins(
            view, pool_printf(view->pool, "%s.d", unit_slice_name(view->pool, uid)), "");
    own_filter_lift(view, cgroup_of_user(view->pool, uid, NULL));
    EACH_STRING (name, names)
        store_remove(&view->store, uid, *name, "");
    (void)rmdir(directory);
    return true;
}

bool user_forget_if_gone(struct view *view, uid_t uid)
{
    /* A login may have started the slice meanwhile: then the caller has to set its fence again. */
    return remove_if_gone(view, uid) && !slice_is_active(view, uid);
}
