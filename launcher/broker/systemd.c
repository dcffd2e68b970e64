#include "launcher/broker/systemd.h"

#include <signal.h>
#include <stdlib.h>

#include "pam_gres/base/quantity.h"

#define NO_SUCH_UNIT "org.freedesktop.systemd1.NoSuchUnit"

static int connect_to_systemd(struct broker *broker)
{
    return bus_connect_systemd(&broker->bus, &broker->error);
}

int systemd_version(struct broker *broker, int *ret)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    char *text = NULL;
    int64_t version = 0;

    int r = connect_to_systemd(broker);
    if (r < 0)
        return r;
    r = sd_bus_get_property_string(broker->bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER,
                                   "Version", &bus_error, &text);
    if (r < 0)
        return bus_fail(&broker->error, r, &bus_error, "could not ask", "systemd");

    const char *digits = text + strcspn(text, "0123456789");
    (void)scan_number(&digits, &version);
    free(text);
    *ret = (int)min_of(version, INT32_MAX);
    return 0;
}

static int call_manager(struct broker *broker, const char *method, const char *unit)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    bool kills = streq(method, "KillUnit");

    int r = connect_to_systemd(broker);
    if (r < 0)
        return r;
    r = sd_bus_call_method(broker->bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, method,
                           &bus_error, NULL, kills ? "ssi" : "ss", unit, kills ? "all" : "replace",
                           SIGKILL);
    if (r >= 0 || sd_bus_error_has_name(&bus_error, NO_SUCH_UNIT))
        return 0;
    return bus_fail(&broker->error, r, &bus_error, method, unit);
}

int systemd_start(struct broker *broker, const char *unit)
{
    return call_manager(broker, "StartUnit", unit);
}

int systemd_stop(struct broker *broker, const char *unit)
{
    return call_manager(broker, "StopUnit", unit);
}

int systemd_kill(struct broker *broker, const char *unit)
{
    return call_manager(broker, "KillUnit", unit);
}

int systemd_limit(struct broker *broker, const char *unit, const struct limits *limits,
                  unsigned which)
{
    int r = connect_to_systemd(broker);
    return r < 0 ? r : unit_set_limits(broker->bus, unit, limits, which, &broker->error);
}

int systemd_start_scope(struct broker *broker, const struct new_scope *scope)
{
    int r = connect_to_systemd(broker);
    return r < 0 ? r : unit_start_scope(broker->bus, scope, &broker->error);
}
