/* gresd's side of the bus: it takes calls, and gives each a worker when there is room. */
#pragma once

#include <systemd/sd-bus.h>

#include "launcher/gresd/background.h"
#include "pam_gres/base/bus.h"

struct dispatcher {
    struct background *background;
    struct pending *calls; /* oldest first */
};

int dispatcher_start(struct dispatcher *dispatcher, sd_bus *bus);
