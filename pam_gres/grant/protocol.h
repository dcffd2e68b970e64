/*
 * gresd's bus interface. Every method takes a record and a descriptor, and returns a record.
 * No request names a process to act on; only root's may name a user.
 */
#pragma once

#include "pam_gres/base/bus.h"
#include "pam_gres/grant/grant.h"
#include "pam_gres/grant/request.h"

#define GRESD_NAME "org.pam_gres.Broker1"
#define GRESD_PATH "/org/pam_gres/Broker1"
#define GRESD_REFUSED GRESD_NAME ".Refused"

struct call {
    const char *id; /* for Enter, Narrow, Environment and Release, a comma list */
    struct request request;
    enum grant_kind kind;
    bool immediate;         /* Lease: do not wait. Usage: wake no GPU of an idle node */
    const char *attachment; /* no field: the content of the call's descriptor */
    const int *descriptor;  /* no field: one to send in place of that memfd */

    /* From the module */
    const char *user, *service, *from;
    const char *connection; /* as SSH_CONNECTION */
    bool find_jobs;         /* ask the scheduler even if no job was reported */
    bool force;             /* apply the fence though its record is current */

    CALL_MORE_MEMBERS
};

struct reply {
    const char *id;
    const char *notice; /* for the user to read */

    REPLY_MORE_MEMBERS
};

extern const struct row_type call_row, reply_row;

/*
 * Returns -EREMOTEIO if gresd refused, and another error if it did not answer. The whole reply
 * is in `rows`, for methods that add rows of their own. With a timeout of 0 it waits for as
 * long as gresd works.
 */
int gresd_call(struct pool *pool, sd_bus **bus, const char *method, const struct call *call,
               int64_t timeout_usec, struct reply *ret, struct record *rows, struct error *error);
