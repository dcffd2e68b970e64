#include "pam_gres/grant/protocol.h"

#include <stdio.h>
#include <sys/mman.h>

#define GRESD_CGROUP "/system.slice/gresd.service"

/* clang-format off */
static const struct field call_fields[] = {
    FIELD("Id", struct call, id),
    FIELD("Gres", struct call, request.gres),
    CHOICE("Kind", struct call, kind, grant_kind_names),
    FIELD("Immediate", struct call, immediate),
    FIELD("User", struct call, user),
    FIELD("Service", struct call, service),
    FIELD("From", struct call, from),
    FIELD("Connection", struct call, connection),
    FIELD("FindJobs", struct call, find_jobs),
    FIELD("Force", struct call, force),
    CALL_MORE_FIELDS
};
/* clang-format on */

static const struct field reply_fields[] = {
    FIELD("Id", struct reply, id), FIELD("Notice", struct reply, notice), REPLY_MORE_FIELDS};

const struct row_type call_row = RECORD_TYPE("Call", 1, struct call, call_fields);
const struct row_type reply_row = RECORD_TYPE("Reply", 1, struct reply, reply_fields);

static int exchange(sd_bus *bus, const char *method, const char *text, const struct call *call,
                    int64_t timeout_usec, struct bus_call *sent, struct error *error)
{
    AUTO_MESSAGE sd_bus_message *message = NULL;
    /* gresd finds this among our descriptors, which shows that the pid it has is still ours. */
    AUTO_FD int proof = memfd_create("gres-caller", MFD_CLOEXEC);

    int r = proof < 0 || (call->attachment && dprintf(proof, "%s", call->attachment) < 0)
                ? negative_errno()
                : sd_bus_message_new_method_call(bus, &message, GRESD_NAME, GRESD_PATH, GRESD_NAME,
                                                 method);
    if (r >= 0)
        r = sd_bus_message_append(message, "sh", text,
                                  call->descriptor ? *call->descriptor : proof);
    if (r >= 0)
        r = bus_call_send(bus, message, sent);
    if (r >= 0)
        r = bus_call_await(bus, sent,
                           timeout_usec ? patience_start(NULL, timeout_usec)
                                        : patience_start(GRESD_CGROUP, LONGEST_WHILE_BUSY));
    if (sd_bus_error_has_name(&sent->error, GRESD_REFUSED))
        return fail(error, EREMOTEIO, "%s", or_else(sent->error.message, "gresd refused"));
    return r < 0 ? bus_fail(error, r, &sent->error, "could not ask", "gresd") : 0;
}

int gresd_call(struct pool *pool, sd_bus **bus, const char *method, const struct call *call,
               int64_t timeout_usec, struct reply *ret, struct record *rows, struct error *error)
{
    AUTO_BUS_CALL struct bus_call sent = {0};
    struct text body = {.pool = pool};
    struct record record;

    row_write(&body, &call_row, call);
    const char *text = record_seal(&body);
    int r = text ? bus_connect(bus, error) : fail_memory(error);
    if (r >= 0)
        r = exchange(*bus, method, text, call, timeout_usec, &sent, error);
    if (r < 0)
        return r;

    r = sd_bus_message_read(sent.answer, "s", &text);
    if (r < 0)
        return fail_result(error, r, "cannot read gresd's reply");
    rows = rows ? rows : &record;
    r = record_parse(pool, "gresd's reply", text, rows, error);
    return r < 0 ? r : record_get(rows, &reply_row, ret, error);
}
