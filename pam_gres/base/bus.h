/* A private connection to the system bus. */
#pragma once

#include <systemd/sd-bus.h>

#include "pam_gres/base/error.h"

#define AUTO_BUS CLEANUP(sd_bus_close_unrefp)
#define AUTO_MESSAGE CLEANUP(sd_bus_message_unrefp)
#define AUTO_BUS_ERROR CLEANUP(sd_bus_error_free)

/* Connects unless *bus is open. The address is fixed: no variable of the caller can move it. */
int bus_connect(sd_bus **bus, struct error *error);

/*
 * For calls to systemd alone. root has its socket, as systemctl does, which spares each call
 * several trips through the bus daemon; anyone else gets the system bus.
 */
int bus_connect_systemd(sd_bus **bus, struct error *error);

/* Describes a failed call, by the peer's own message if there is one. */
int bus_fail(struct error *error, int result, const sd_bus_error *bus_error, const char *what,
             const char *object);
