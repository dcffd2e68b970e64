/* OpenPBS: a job as qstat and our hook describe it. */
#pragma once

#include <jansson.h>

#include "launcher/scheduler/scheduler.h"

/* The resource that counts a GRES: ngpus for gpu, and else its own name. */
const char *pbs_resource_of(const char *gres_name);

/* NULL where the job has none. */
struct pbs_job {
    const char *state, *exec_host, *exec_vnode, *walltime, *stime;
    const char *tight_limit; /* one under which the hook itself might not run, in words */
};

/* JSON as the commands print it, with users' bytes in it. The caller owns `ret`. */
int pbs_parse_json(struct pool *pool, const char *text, json_t **ret, struct error *error);
/* Picks a job out of `qstat -f -F json`. */
int pbs_parse_job(struct pool *pool, const char *text, const char *id, struct pbs_job *ret,
                  struct error *error);
/* The same from plain `qstat -f`, without `tight_limit`. */
int pbs_parse_listing(struct pool *pool, const char *output, const char *id, struct pbs_job *ret,
                      struct error *error);
/* Sums the job's chunks on the node, and sets the grant's memory. -ENXIO if it has none. */
int pbs_demand(struct pool *pool, const struct inventory *inventory, const char *node,
               const struct pbs_job *job, struct grant *grant, struct demand *ret,
               struct error *error);
/* The job's hosts as a comma list. */
const char *pbs_hosts(struct pool *pool, const struct pbs_job *job);
