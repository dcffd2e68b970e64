#include "launcher/setup/fences.h"

#include <systemd/sd-daemon.h>

#include "launcher/broker/upkeep.h"
#include "launcher/util/memory.h"
#include "pam_gres/confine/unit.h"

#define RUNTIME_DROP_INS "/run/systemd/system.control"

static int settle_fences(struct broker *broker, unsigned how)
{
    struct agenda agenda = {0};
    int r = reconcile(broker, how, &agenda);

    broker_wake(broker);
    return r;
}

int setup_raise_fences(struct broker *broker)
{
    return settle_fences(broker, RECONCILE_FORCE | RECONCILE_ASK);
}

/* systemd keeps even a lifted fence as drop-ins, which would override the admin's own. */
static bool forget_lifted_fence(struct pool *pool, const char *name)
{
    static const char *const properties[] = {"DevicePolicy", "DeviceAllow", "AllowedCPUs"};
    const char *directory = pool_printf(pool, RUNTIME_DROP_INS "/%s", name);
    const char *devices = file_value(pool, "%s/50-DeviceAllow.conf", directory);

    if (!after_prefix(name, "user-") || !ends_with(name, ".slice.d") || !devices ||
        !strstr(devices, "DeviceAllow=char-* "))
        return false;
    EACH (property, properties, ARRAY_SIZE(properties))
        (void)unlink(pool_printf(pool, "%s/50-%s.conf", directory, *property));
    (void)rmdir(directory);
    return true;
}

int setup_lift_fences(struct pool *pool, struct broker *broker)
{
    bool reload = false;

    /* In a chroot, or where gresd has not run since boot, there are none. */
    if (sd_booted() <= 0 || access(STATE_DIRECTORY, F_OK) < 0)
        return 0;
    int r = broker_open(pool, broker);
    if (r >= 0)
        r = settle_fences(broker, RECONCILE_FORCE);
    if (r < 0)
        return r;

    struct strv names = names_in(pool, RUNTIME_DROP_INS);
    EACH_STRING (name, names)
        reload |= forget_lifted_fence(pool, *name);
    if (reload && bus_connect_systemd(&broker->bus, &broker->error) >= 0)
        (void)sd_bus_call_method(broker->bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "Reload",
                                 NULL, NULL, NULL);
    return 0;
}
