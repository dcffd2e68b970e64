/*
 * The benchmark's yardstick: a PAM module that makes the one call to systemd, over the system bus,
 * and decides, checks and logs nothing.
 * Arguments: new|limit UID CPUS BYTES DEVICE...
 */
#include <security/pam_modules.h>
#include <stdlib.h>

#include "launcher/common/units.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/unit.h"

__attribute__((visibility("default"))) int pam_sm_open_session(pam_handle_t *pamh, int flags,
                                                               int argc, const char **argv)
{
    AUTO_POOL struct pool pool = {0};
    AUTO_BUS sd_bus *bus = NULL;
    struct error error;

    (void)pamh, (void)flags;
    if (argc < 5 || sd_bus_open_system(&bus) < 0)
        return PAM_SESSION_ERR;

    uid_t uid = (uid_t)strtoul(argv[1], NULL, 10);
    struct new_scope scope = {
        .unit = unit_scope_name(&pool, "bare", getpid()),
        .slice = unit_slice_name(&pool, uid),
        .description = "bare",
        .pid = getpid(),
        .limits = {.devices = {argv + 4, (size_t)argc - 4}, .memory = strtoll(argv[3], NULL, 10)},
    };
    int r = idset_parse(argv[2], &scope.limits.cpus, &error);
    if (r >= 0 && streq(argv[0], "new"))
        r = unit_start_scope(bus, &scope, &error);
    else if (r >= 0)
        r = unit_set_limits(bus,
                            cgroup_unit_in_slice(&pool, cgroup_of_process(&pool, getpid()), uid),
                            &scope.limits, LIMIT_ALL | LIMIT_FIRST_TIME, &error);
    return r < 0 ? PAM_SESSION_ERR : PAM_SUCCESS;
}

__attribute__((visibility("default"))) int pam_sm_close_session(pam_handle_t *pamh, int flags,
                                                                int argc, const char **argv)
{
    (void)pamh, (void)flags, (void)argc, (void)argv;
    return PAM_SUCCESS;
}
