/*
 * What one piece of root's work knows: a worker of gresd, a hook, or setup. All state is under
 * /run/gres, so any of them can be killed at any point and another carries on.
 */
#pragma once

#include "launcher/sched/source.h"
#include "pam_gres/base/bus.h"
#include "pam_gres/grant/store.h"
#include "pam_gres/policy/policy.h"

struct broker {
    struct pool *pool; /* a fatal one */
    struct store store;
    sd_bus *bus; /* to systemd, opened when first needed */
    struct error error;

    struct policy policy;
    const char *policy_problem; /* if set, `policy` has the defaults */
    struct node node;           /* its name is NULL until there is a record */
    uint32_t node_stamp;
    struct inventory inventory; /* empty unless node.surveyed */
};

/* In the order in which they may be nested. */
enum lock {
    LOCK_ASK,  /* by uid: one question to the scheduler at a time */
    LOCK_END,  /* by grant */
    LOCK_NODE, /* the node record, the inventory, the queue, and booking */
    LOCK_USER, /* by uid: the user's grants and fence */
};

#define AUTO_BROKER CLEANUP(broker_close)

/* Reads the policy and the records. It changes nothing, so anyone may call it. */
void broker_load(struct pool *pool, struct broker *ret);
/* The same for root: creates the state directory, and surveys the node if its record is stale. */
int broker_open(struct pool *pool, struct broker *ret);
/* For ending a grant, which must not wait for a survey or fail with it. */
int broker_open_to_end(struct pool *pool, struct broker *ret);
void broker_close(struct broker *broker);

/* Whether the node has to be surveyed before its record is used. */
bool broker_is_stale(const struct broker *broker);

/* Reads the node record and the inventory again if they have been replaced. */
void broker_refresh(struct broker *broker);

/* Waits for the lock. Returns a descriptor that holds it until it is closed. */
int broker_lock(struct broker *broker, enum lock lock, uint32_t key);

/* Whether fences are wanted and holders may be signalled: set up, and not in audit mode. */
bool broker_enforces(const struct broker *broker);

/*
 * The settings for a user; `service` and `from` are NULL unless it is about one login.
 * System accounts and the groups that jump over the module come out as Exempt=yes, from line 0.
 */
int broker_settings(struct broker *broker, const struct account *account, const char *service,
                    const char *from, struct settings *ret);
/* For what changes a user's running work: it also fails if an exempt group cannot be looked up. */
int broker_settings_of_uid(struct broker *broker, uid_t uid, struct settings *ret);

/* For asking the scheduler, which gets this long from now. */
struct source_context broker_source(struct broker *broker, int64_t patience_usec);

const char *broker_path(const struct broker *broker, const char *name);

/* Has gresd look at the records soon. For hooks and setup, which change them from outside. */
void broker_wake(struct broker *broker);
