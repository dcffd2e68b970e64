/* gresd's methods. Each runs in a worker of its own, so it may block. */
#pragma once

#include "launcher/broker/broker.h"
#include "launcher/broker/caller.h"
#include "pam_gres/grant/protocol.h"

struct exchange {
    struct broker *broker;
    struct caller *caller;
    struct call call;
    struct reply reply;
    struct text rows; /* sent after the reply's own row */
};

struct method {
    const char *name;
    /* A negative result is a refusal, with broker->error as the reason that the caller reads. */
    int (*run)(struct exchange *exchange);
    bool changes_leases; /* so gresd looks at them afterwards */
};

extern const struct method methods[];
extern const size_t n_methods;

/* Reads a request, refusing what its sender may not ask. Pure. */
int call_parse(struct pool *pool, const char *text, uid_t sender, struct call *ret,
               struct error *error);

/* Runs the method. Returns the reply's record, or NULL with the reason in broker->error. */
const char *method_answer(const struct method *method, struct broker *broker, struct caller *caller,
                          const char *request);

/* The caller, or the user that root's call names. */
int exchange_account(struct exchange *exchange, struct account *ret);

/* Refuses a command for leases under a scheduler, naming the scheduler's own. */
int fail_no_leases(struct broker *broker, const char *instead);

/*
 * Completes the user's jobs, sets the fence, and reads the user's records. Returns 1, with the
 * reason in broker->error, if that worked but the scheduler could not be asked.
 */
int exchange_prepare(struct exchange *exchange, uid_t uid, bool find_jobs, struct holdings *ret);

/* Puts the caller in a new scope for the grant, and its variables in the reply. */
int enter_grant(struct exchange *exchange, const struct settings *settings,
                const struct grant *grant);

/* The grants of the scope that the caller is in; none if it is in none of the user's. */
struct strv exchange_own_grants(struct exchange *exchange, uid_t uid);

int method_prepare(struct exchange *exchange);
int method_enter(struct exchange *exchange);
int method_use(struct exchange *exchange);
int method_lease(struct exchange *exchange);
int method_extend(struct exchange *exchange);
int method_release(struct exchange *exchange);
int method_usage(struct exchange *exchange);
int method_report(struct exchange *exchange);
