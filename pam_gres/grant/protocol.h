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

/* The end of a refusal that says nothing of the request itself. */
#define TRY_AGAIN "; try again"

#define CALL_SIZE_LIMIT 8192
#define NOTE_LIMIT 200
/* execve() takes up to 6 MiB, and a record can need three bytes for one. */
#define ATTACHMENT_LIMIT (20 << 20)

/* What keeps a supervisor from starting its command. */
enum run_fault { NO_FAULT, FAULT_OF_RUN, FAULT_OF_SITE };

struct call {
    const char *id; /* for Enter, Narrow, Environment and Release, a comma list */
    struct request request;
    enum grant_kind kind;
    bool immediate; /* Lease: do not wait. Usage: wake no GPU of an idle node */
    int64_t token;
    int64_t since, until;
    bool all;   /* Release: all of the user's. Recheck: the drains too. TryStore: read it */
    bool shell; /* the command is that of gres shell */
    int status; /* Finish: the command's exit status */
    enum run_fault fault;   /* Finish: it has none, as the command did not start */
    unsigned site;          /* Submit: as in the ticket */
    bool repeated;          /* Submit: an earlier call with this token got no answer */
    const char *log;        /* Submit: a path, with %j for the id */
    const char *attachment; /* no field: the content of the call's descriptor */
    const int *descriptor;  /* no field: one to send in place of that memfd */

    pid_t sentinel; /* the scope ends with this process of the caller's, which stays in a service */
    bool tethered;  /* the scope ends with the caller's parent, which stays in the job */
    /* `gres run` in a Slurm step that Slurm leaves unconfined. These only ever narrow. */
    bool in_step;
    struct idset step_gpus, step_cpus;

    /* From the module */
    const char *user, *service, *from;
    const char *connection; /* as SSH_CONNECTION */
    bool find_jobs;         /* ask the scheduler even if no job was reported */
    bool force;             /* apply the fence though its record is current */
};

struct reply {
    const char *id;
    bool queued;
    const char *notice; /* for the user to read */
    struct strv variables;
    struct idset cpus;    /* of Narrow */
    struct strv problems; /* of Release, about some of its ids */
};

extern const struct row_type call_row, reply_row;

/*
 * Returns -EREMOTEIO if gresd refused, and another error if it did not answer. The whole reply
 * is in `rows`, for methods that add rows of their own. With a timeout of 0 it waits for as
 * long as gresd works.
 */
int gresd_call(struct pool *pool, sd_bus **bus, const char *method, const struct call *call,
               int64_t timeout_usec, struct reply *ret, struct record *rows, struct error *error);
