#include "pam_gres/base/bus.h"

#define SYSTEM_BUS_ADDRESS "unix:path=/run/dbus/system_bus_socket"
#define SYSTEMD_ADDRESS "unix:path=/run/systemd/private"

static int open_bus(sd_bus **bus, const char *address, bool through_daemon)
{
    AUTO_BUS sd_bus *fresh = NULL;

    if (*bus && sd_bus_is_open(*bus) > 0 && (!through_daemon || sd_bus_is_bus_client(*bus) > 0))
        return 0;
    *bus = sd_bus_close_unref(*bus);
    int r = sd_bus_new(&fresh);
    if (r >= 0)
        r = sd_bus_set_address(fresh, address);
    if (r >= 0)
        r = sd_bus_set_bus_client(fresh, through_daemon);
    if (r >= 0) /* or it would come from $SYSTEMD_BUS_TIMEOUT */
        r = sd_bus_set_method_call_timeout(fresh, LONGEST_SILENCE);
    if (r >= 0)
        r = sd_bus_start(fresh);
    if (r < 0)
        return r;
    *bus = fresh;
    fresh = NULL;
    return 0;
}

int bus_connect(sd_bus **bus, struct error *error)
{
    int r = open_bus(bus, SYSTEM_BUS_ADDRESS, true);
    return r < 0 ? fail_result(error, r, "cannot reach the system bus") : 0;
}

int bus_connect_systemd(sd_bus **bus, struct error *error)
{
    return open_bus(bus, SYSTEMD_ADDRESS, false) < 0 ? bus_connect(bus, error) : 0;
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

int bus_await(sd_bus *bus, const bool *flag, struct patience patience)
{
    while (!*flag) {
        int r = sd_bus_process(bus, NULL);
        int64_t left = *flag ? 1 : patience_left(&patience);
        if (!left)
            return -ETIMEDOUT;
        if (r == 0)
            r = sd_bus_wait(bus, (uint64_t)left);
        if (r < 0 && r != -EINTR)
            return r;
    }
    return 0;
}

static int on_answer(sd_bus_message *answer, void *data, sd_bus_error *unused)
{
    struct bus_call *call = data;

    (void)unused;
    call->answered = true;
    call->answer = sd_bus_message_ref(answer);
    (void)sd_bus_error_copy(&call->error, sd_bus_message_get_error(answer));
    return 1;
}

int bus_call_send(sd_bus *bus, sd_bus_message *message, struct bus_call *ret)
{
    /* On a new connection, the call follows our Hello without waiting for the answer to that. */
    int r = sd_bus_call_async(bus, &ret->slot, message, on_answer, ret, UINT64_MAX);
    return r < 0 ? r : sd_bus_flush(bus);
}

int bus_call_await(sd_bus *bus, struct bus_call *call, struct patience patience)
{
    int r = bus_await(bus, &call->answered, patience);
    return r < 0 ? r : -sd_bus_error_get_errno(&call->error);
}

void bus_call_free(struct bus_call *call)
{
    sd_bus_slot_unref(call->slot);
    sd_bus_message_unref(call->answer);
    sd_bus_error_free(&call->error);
    *call = (struct bus_call){0};
}
