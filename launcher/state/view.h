/*
 * What one command or worker knows of the node: the policy and the records. Loading a view writes
 * nothing, but view_ask_drivers() can write the drivers' record.
 */
#pragma once

#include "launcher/common/policy.h"
#include "launcher/common/store.h"
#include "launcher/common/units.h"
#include "launcher/inventory/ask_drivers.h"
#include "launcher/scheduler/scheduler.h"
#include "pam_gres/grant/store.h"
#include "pam_gres/policy/policy.h"

#define LASTING_DIRECTORY "/var/lib/gres"

struct view {
    struct pool *pool; /* a fatal one */
    struct store store;
    const char *lasting; /* the directory of the records that outlast a reboot */
    struct error error;

    struct policy policy;
    const char *policy_problem; /* if set, `policy` has the defaults */
    struct node node;           /* its name is NULL until there is a record */
    uint32_t node_stamp;
    struct inventory inventory; /* empty unless node.has_inventory */
    struct slurmd slurmd;       /* the last one seen */
    struct drivers drivers;     /* empty until they are asked or recalled */
};

void view_load(struct pool *pool, struct view *ret);

/* Whether the node's record has to be refreshed before it is used. */
bool view_is_stale(const struct view *view);

/* Whether this is a Slurm node whose slurmd has ended, or has not been seen yet. */
bool view_misses_slurmd(const struct view *view);

/* Looks among the processes for the node's slurmd. It writes nothing. */
void view_find_slurmd(struct view *view);

/* For building the inventory, which gets this long from now. */
struct inventory_query view_inventory_query(struct view *view, enum source source,
                                            int64_t patience_usec);

/* Reads the node record and the inventory again if they have been replaced. */
void view_reload(struct view *view);

/* Renews view->drivers, as drivers_ask() does. Hold no lock but LOCK_INVENTORY or LOCK_END. */
void view_ask_drivers(struct view *view, int64_t max_age, int64_t patience);
/* The same, but a slow driver's last answer will do. Not for ending a grant or leasing a GPU. */
void view_glance_at_drivers(struct view *view, int64_t max_age);
/* The view's answer, or else the identities and the health on record. It asks nothing. */
struct drivers view_drivers_known(const struct view *view);
/* Why no GPU can be used for want of a driver, as "cause; cure"; or NULL. */
const char *view_driver_problem(const struct view *view);

/* Whether fences are wanted and holders may be signalled: set up, and not in audit mode. */
bool view_enforces(const struct view *view);

/* Whether leases are held to their shares of a GPU's memory. */
bool view_keeps_shares(const struct view *view);

/* For asking the scheduler, which gets this long from now. */
struct scheduler_context view_scheduler_context(struct view *view, int64_t patience_usec);

const char *state_path(const struct view *view, const char *name);
