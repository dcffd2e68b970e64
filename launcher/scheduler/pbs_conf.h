/* OpenPBS's settings on this node, and its commands. */
#pragma once

#include "launcher/scheduler/scheduler.h"

#define PBS_CONF "/etc/pbs.conf"

struct pbs_conf {
    const char *exec, *home;
    const char *node; /* PBS_MOM_NODE_NAME, or NULL */
    bool starts_mom;
};

/* Empty if the file does not read. */
struct pbs_conf pbs_conf_read(struct pool *pool, const char *path);
/* The name by which the server knows this node. */
const char *pbs_node_name(struct pool *pool, const struct inventory *inventory);
const char *pbs_mom_priv(struct pool *pool, const char *name);
/* Runs one of OpenPBS's commands, which need not be on any PATH. */
int pbs_run(const struct scheduler_context *context, const char *const *argv, struct outcome *ret,
            struct error *error);
