/* Calls to systemd that only the programs make. */
#pragma once

#include "pam_gres/confine/unit.h"

const char *unit_slice_name(struct pool *pool, uid_t uid);

/* unit_send_limits(), and then unit_await_limits(). */
int unit_set_limits(sd_bus *bus, const char *unit, const struct limits *limits, unsigned which,
                    struct error *error);
