/*
 * gresd's bus interface. Every method takes a record and a descriptor, and returns a record.
 * No request names a process; only root's may name a user.
 */
#pragma once

#include "pam_gres/base/bus.h"
#include "pam_gres/grant/grant.h"

#define BROKER_NAME "org.pam_gres.Broker1"
#define BROKER_PATH "/org/pam_gres/Broker1"
#define BROKER_REFUSED BROKER_NAME ".Refused"

#define CALL_SIZE_LIMIT 8192
#define NOTE_LIMIT 200

enum binding { BINDING_PREFER, BINDING_ENFORCE, BINDING_DISABLE };

/* A REQUEST of the command line. */
struct request {
    const char *gres; /* a list for wants_parse(), or NULL */
    struct idset indexes;
    int cpus;
    int64_t memory, time;
    enum binding binding;
    const char *note;
};

/* For the table of a row whose type has a `request`. */
#define REQUEST_FIELDS(type) \
    FIELD("Gres", type, request.gres), FIELD("Indexes", type, request.indexes), \
        FIELD("Cpus", type, request.cpus), FIELD("Memory", type, request.memory), \
        FIELD("Time", type, request.time), \
        CHOICE("Binding", type, request.binding, binding_names), FIELD("Note", type, request.note)

struct call {
    const char *id;
    struct request request;
    enum grant_kind kind;
    bool immediate;
    int64_t token;
    int64_t since, until;

    bool tethered; /* the scope ends with the caller's parent, which stays in the job */
    /* `gres run` in a Slurm step that Slurm leaves unconfined. These only ever narrow. */
    bool in_step;
    struct idset step_gpus, step_cpus;

    /* From the module */
    const char *user, *service, *from;
    bool find_jobs; /* ask the scheduler even if no job was reported */
    bool force;     /* apply the fence though its record is current */
};

struct reply {
    const char *id;
    bool queued;
    const char *notice; /* for the user to read */
    struct strv variables;
};

extern const char *const binding_names[];
extern const struct row_type call_row, reply_row;

/* Whether the request asks for any GRES, CPUs or memory. */
bool request_asks(const struct request *request);

/*
 * Returns -EREMOTEIO if gresd refused, and another error if it did not answer. The whole reply
 * is in `rows`, for methods that add rows of their own.
 */
int broker_call(struct pool *pool, sd_bus **bus, const char *method, const struct call *call,
                int64_t timeout_usec, struct reply *ret, struct record *rows, struct error *error);
