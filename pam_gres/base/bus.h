/* A private connection to the system bus. */
#pragma once

#include <systemd/sd-bus.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/patience.h"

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

/* Serves the bus until a handler sets the flag. */
int bus_await(sd_bus *bus, const bool *flag, struct patience patience);

/* A call that has been sent. It must stay where it is until bus_call_free(). */
struct bus_call {
    sd_bus_slot *slot;
    bool answered;
    sd_bus_message *answer;
    sd_bus_error error;
};

#define AUTO_BUS_CALL CLEANUP(bus_call_free)

int bus_call_send(sd_bus *bus, sd_bus_message *message, struct bus_call *ret);
/* Fails if the answer is an error, which is then in call->error. */
int bus_call_await(sd_bus *bus, struct bus_call *call, struct patience patience);
void bus_call_free(struct bus_call *call);
