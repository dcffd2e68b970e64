#include "launcher/util/systemd_version.h"

#include <stdlib.h>

#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/unit.h"

int systemd_version(int *ret, struct error *error)
{
    AUTO_BUS_ERROR sd_bus_error bus_error = SD_BUS_ERROR_NULL;
    AUTO_BUS sd_bus *bus = NULL;
    char *text = NULL;
    int64_t version = 0;

    int r = bus_connect_systemd(&bus, error);
    if (r < 0)
        return r;
    r = sd_bus_get_property_string(bus, SYSTEMD_NAME, SYSTEMD_PATH, SYSTEMD_MANAGER, "Version",
                                   &bus_error, &text);
    if (r < 0)
        return bus_fail(error, r, &bus_error, "could not ask", "systemd");

    const char *digits = text + strcspn(text, "0123456789");
    (void)scan_number(&digits, &version);
    free(text);
    *ret = (int)min_of(version, INT32_MAX);
    return 0;
}
