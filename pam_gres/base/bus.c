#include "pam_gres/base/bus.h"

#define SYSTEM_BUS_ADDRESS "unix:path=/run/dbus/system_bus_socket"
/* Set, because the default comes from $SYSTEMD_BUS_TIMEOUT. */
#define CALL_TIMEOUT (25 * USEC_PER_SEC)

int bus_connect(sd_bus **bus, struct error *error)
{
    AUTO_BUS sd_bus *fresh = NULL;

    if (*bus)
        return 0;
    int r = sd_bus_new(&fresh);
    if (r >= 0)
        r = sd_bus_set_address(fresh, SYSTEM_BUS_ADDRESS);
    if (r >= 0)
        r = sd_bus_set_bus_client(fresh, true);
    if (r >= 0)
        r = sd_bus_set_method_call_timeout(fresh, CALL_TIMEOUT);
    if (r >= 0)
        r = sd_bus_start(fresh);
    if (r < 0)
        return fail_result(error, r, "cannot reach the system bus");
    *bus = fresh;
    fresh = NULL;
    return 0;
}

int bus_fail(struct error *error, int result, const sd_bus_error *bus_error, const char *what,
             const char *object)
{
    if (bus_error && bus_error->message)
        error_set(error, "%s %s: %s", what, object, bus_error->message);
    else
        (void)fail_result(error, result, "%s %s", what, object);
    return result;
}
