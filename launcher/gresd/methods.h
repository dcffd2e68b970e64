/* gresd's methods. Each runs in a worker of its own, so it may block. */
#pragma once

#include "launcher/gresd/caller.h"
#include "launcher/leases/request.h"
#include "launcher/state/all_records.h"
#include "launcher/state/view.h"
#include "pam_gres/grant/protocol.h"

struct exchange {
    struct view *view;
    struct caller *caller;
    struct call call;
    int64_t booked_for; /* the date as of which the policy is judged; 0 for now */
    struct reply reply;
    struct text rows; /* sent after the reply's own row */
};

/* Who may call a method. */
enum callers {
    NOBODY, /* so that a method which does not say is refused */
    ANY_USER,
    ANY_PROCESS,  /* that shows it is still the one which sent the request */
    DOCKER_PROXY, /* or root */
    ONLY_ROOT,
};

struct method {
    const char *name;
    enum callers callers;
    /* A negative result is a refusal, with view->error as the reason that the caller reads. */
    int (*run)(struct exchange *exchange);
    bool changes_grants; /* or scopes, so gresd looks at them afterwards */
    bool takes_back;     /* so it does not wait for a new inventory */
    bool shared;         /* one worker answers all like requests that wait for it */
};

extern const struct method methods[];
extern const size_t n_methods;

/* Fails unless the method's row lets this caller in. Pure. */
int method_admit(const struct method *method, const struct caller *caller, struct error *error);

/* Reads a request, refusing what its sender may not ask. Pure. */
int call_parse(struct pool *pool, const char *text, uid_t sender, struct call *ret,
               struct error *error);

/* Runs the method. Returns the reply's record, or NULL with the reason in view->error. */
const char *method_answer(const struct method *method, struct view *view, struct caller *caller,
                          const char *request);

/* The caller, or the user that root's call names. */
int exchange_account(struct exchange *exchange, struct account *ret);

/* The caller's name. If the directory is down, it is the one on record. */
int exchange_caller_name(struct exchange *exchange, const char **ret);

/* Refuses a command for leases under a scheduler, naming the scheduler's own. */
int fail_no_leases(struct view *view, const char *instead);

/* Whether the caller may extend or release what this user has. */
bool exchange_may_change(const struct exchange *exchange, uid_t owner);

/* The lease that the call names, if the caller may change it. `instead` is for fail_no_leases(). */
int exchange_find_lease(struct exchange *exchange, const struct all_records *records,
                        const char *instead, struct grant *ret);

/*
 * Completes the user's jobs, sets the fence, and reads the user's records. Returns 1, with the
 * reason in view->error, if that worked but the scheduler could not be asked.
 */
int exchange_prepare(struct exchange *exchange, const struct account *account, bool find_jobs,
                     struct holdings *ret);

/* Checks the node and the caller, and makes the ticket for the call. `instead` is for
 * fail_no_leases(). */
int exchange_draft(struct exchange *exchange, const char *instead, struct lease_request *ret);

/* The caller's grants that the call names; else those that it is in; else a login's choice. */
int exchange_find_grant(struct exchange *exchange, struct settings *settings,
                        struct holdings *holdings, struct grant *ret);

/* Puts the caller in a new scope for the grant, and its variables in the reply. */
int enter_grant(struct exchange *exchange, const struct settings *settings,
                const struct grant *grant);

/* The scope that the caller is in; an empty one if it is in none of the user's. */
const struct scope *exchange_own_scope(struct exchange *exchange, uid_t uid);

/* Sets the user's fence, and names its slice in the reply unless the user has none. */
int exchange_fence(struct exchange *exchange, const struct account *account, struct holdings *ret);

/* For Drain and Resume of the whole node. */
int exchange_set_maintenance(struct exchange *exchange, bool begins);

int method_prepare(struct exchange *exchange);
int method_enter(struct exchange *exchange);
int method_enter_fence(struct exchange *exchange);
int method_fence(struct exchange *exchange);
int method_fence_peer(struct exchange *exchange);
int method_place_container(struct exchange *exchange);
int method_fence_kept(struct exchange *exchange);
/* With Scope=job: a part of the caller's job, by variables and CPUs alone. Else no id. */
int method_narrow(struct exchange *exchange);
int method_trace(struct exchange *exchange);
int method_use(struct exchange *exchange);
int method_lease(struct exchange *exchange);
int method_book(struct exchange *exchange);
int method_extend(struct exchange *exchange);
int method_release(struct exchange *exchange);
int method_drain(struct exchange *exchange);
int method_resume(struct exchange *exchange);
int method_others(struct exchange *exchange);
int method_usage(struct exchange *exchange);
int method_own_runs(struct exchange *exchange);
int method_report(struct exchange *exchange);
int method_history(struct exchange *exchange);
int method_refusals(struct exchange *exchange);
int method_submit(struct exchange *exchange);
int method_fetch(struct exchange *exchange);
int method_try_scheduler(struct exchange *exchange);
int method_try_store(struct exchange *exchange);
int method_begin(struct exchange *exchange);
int method_finish(struct exchange *exchange);
int method_notice(struct exchange *exchange);
int method_retry(struct exchange *exchange);
int method_runs(struct exchange *exchange);
int method_hold(struct exchange *exchange);
int method_unhold(struct exchange *exchange);
int method_top(struct exchange *exchange);
int method_environment(struct exchange *exchange);
