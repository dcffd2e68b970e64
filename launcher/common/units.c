#include "launcher/common/units.h"

const char *unit_slice_name(struct pool *pool, uid_t uid)
{
    return pool_printf(pool, "user-%u.slice", uid);
}

int unit_set_limits(sd_bus *bus, const char *unit, const struct limits *limits, unsigned which,
                    struct error *error)
{
    AUTO_BUS_CALL struct bus_call call = {0};

    int r = unit_send_limits(bus, unit, limits, which, &call, error);
    return r < 0 ? r : unit_await_limits(bus, unit, &call, error);
}
