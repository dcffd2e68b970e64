/* What one login gets. The module enforces this, and `gres explain` prints it. */
#pragma once

#include "pam_gres/grant/environment.h"
#include "pam_gres/grant/store.h"
#include "pam_gres/policy/setting.h"

enum role {
    ROLE_NONE,    /* su, sudo, polkit, slurm: left alone */
    ROLE_LOGIN,   /* sshd, login, cockpit: admitted and confined */
    ROLE_BATCH,   /* cron, atd: a scope in the fence */
    ROLE_MANAGER, /* systemd-user: the fence, and never moved */
};

enum verdict {
    VERDICT_DENY,
    VERDICT_EXEMPT,
    VERDICT_FENCE, /* admitted with only the fence */
    VERDICT_LEASE, /* admitted if the lease of NoGrant= can be had */
    VERDICT_GRANT,
};

struct decision {
    enum verdict verdict;
    const char *why;
    struct grant grant;    /* for VERDICT_GRANT: one grant, or the sum of several */
    struct strv others;    /* ids of the grants that the login could have had instead */
    const char *suspended; /* the name of a job that was passed over for that; or NULL */
    struct scope scope;    /* what to record and to limit; its unit is still unset */
    struct visibility visibility;
    bool origin_is_ambiguous; /* several of the user's jobs run on the host that it comes from */
    bool in_job;              /* it goes into the job's extern step, by Scope=job */
    const char *beside_job;   /* why it does not, in spite of Scope=job; or NULL */
};

enum role service_role(const char *service);

/* NoGrant=, with its default settled by the scheduler. */
enum no_grant no_grant_rule(const struct settings *settings, enum source source);

/* Fills in the decision for a login or command that uses `decision->grant`. */
int decide_within_grant(struct pool *pool, const struct settings *settings,
                        struct decision *decision);

/* Returns 0 or -ENOMEM. `from` is the host that the login comes from, or NULL. */
int decide_login(struct pool *pool, const struct settings *settings, const struct node *node,
                 const struct holdings *holdings, enum role role, const char *from,
                 struct decision *ret);
