/* One pass of one login through the module. */
#pragma once

#include <security/pam_modules.h>

#include "pam_gres/confine/stepd.h"
#include "pam_gres/grant/protocol.h"
#include "pam_gres/policy/decision.h"
#include "pam_gres/policy/policy.h"

struct options {
    const char *policy, *state;
    struct strv services; /* treated like sshd, beside the built-in ones */
    int64_t timeout_usec; /* 0 to wait for as long as gresd works */
    bool quiet;
};

struct login {
    pam_handle_t *pam;
    struct pool pool;
    sd_bus *bus; /* opened when first needed */
    struct error error;
    const char *cause; /* that error's GRES_CAUSE; NULL for a limit that did not take */
    struct options options;
    bool session; /* the session phase, not the account phase */
    bool again;   /* an attempt to confine it has failed, and may have limited its scope */
    const struct login *earlier; /* the account phase of this login, if it ran in this process */

    enum role role;
    struct subject subject;
    bool audit;
    struct store store;
    struct policy policy;
    struct settings settings;
    uint32_t records_stamp; /* in the account phase, store_stamp() of the node and holdings */
    bool has_node;
    struct node node;
    struct holdings holdings;
    struct decision decision;
    struct strv variables; /* as from grant_environment(), and beside those */
};

/* fail(), for a refusal that has a cause of its own. */
#define refuse_for(login, why, code, ...) \
    ((login)->cause = (why), fail(&(login)->error, code, __VA_ARGS__))

/* Fills in the options that it understood even when it fails. */
int options_parse(struct pool *pool, int argc, const char **argv, struct options *ret,
                  struct error *error);

/*
 * The account phase leaves its login with the PAM handle, so that the session phase need not
 * look the user up again, or parse records that have not changed. login_keep() takes the pool.
 */
void login_keep(struct login *login);
const struct login *login_kept(pam_handle_t *pam, const char *user);
void login_forget(pam_handle_t *pam);

/* These take over what login->earlier read, and return false if it may have changed since. */
bool login_reuse_records(struct login *login);
bool login_reuse_policy(struct login *login);

/* Reaches login->decision, or fails with the reason to give the user. */
int login_assess(struct login *login);

/* Calls gresd for this login's user, then reads the records again. */
int login_ask_gresd(struct login *login, const char *method, struct call call, struct reply *ret);

/* Carries the decision out on the calling process, and reads the result back. */
int login_confine(struct login *login);

/* Fails if a grant of the decision has ended. Call it once the login's scope is on record. */
int login_check_grants_live(struct login *login);

/* Returns 1 if the login is in its job, and 0, with the reason in login->error, to use a scope. */
int login_join_job(struct login *login);
/* After this /proc may not show the process, so all read-backs come first. */
int login_enter_namespaces(struct login *login, const struct stepd *stepd);

/* Sets the variables, and tells an interactive user what the login has. */
int login_export(struct login *login);
void login_greet(struct login *login);
