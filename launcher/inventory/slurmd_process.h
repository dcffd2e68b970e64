/* The node's slurmd, and what its options say that slurm.conf does not. */
#pragma once

#include "launcher/util/process.h"
#include "launcher/util/program.h"

#define CONFIGLESS_SLURM_CONF "/run/slurm/conf/slurm.conf"

enum slurmd_kind {
    SLURMD_STATIC,  /* slurm.conf has its node's line */
    SLURMD_DYNAMIC, /* -Z: --conf is its line */
    SLURMD_FUTURE,  /* -F: the controller gives it the name of a line */
};

struct slurmd {
    struct process_id process; /* a pid of 0: none has been seen since boot */
    const char *program;
    enum slurmd_kind kind;
    const char *name;       /* -N, or the controller's choice; else NULL, as are those below */
    const char *conf_path;  /* -f, SLURM_CONF or the configless cache */
    const char *node_line;  /* --conf */
    const char *parameters; /* --parameters */
    int64_t newest_start;   /* of any slurmd that ran beside it, for another node of this host */
};

/* Returns false for a command line that starts no daemon, such as slurmd -G. Pure. */
bool slurmd_parse_command(struct pool *pool, const struct strv *arguments,
                          const struct strv *environment, struct slurmd *ret);

/*
 * This node's among those that run: the one called `name`, else the host's own. With none, `last`
 * stays, so that a slurmd that restarts does not change the node. Pure.
 */
struct slurmd slurmd_choose(const struct slurmd *running, size_t count, const struct slurmd *last,
                            const char *name, const char *host);

/* The same, among the processes that the caller can see. `name` may be NULL. */
struct slurmd slurmd_find(struct pool *pool, const struct slurmd *last, const char *name);

/* The record of the last one seen, in the state directory. */
struct slurmd slurmd_load(struct pool *pool, const char *state);
int slurmd_save(struct pool *pool, const char *state, const struct slurmd *slurmd,
                struct error *error);

/* Where its programs are, as a search path; empty if they are in the system's, or nowhere. */
const char *slurmd_search_path(struct pool *pool, const struct slurmd *slurmd);

/* This host's name as the kernel has it, and up to its first dot. */
const char *full_hostname(struct pool *pool);
const char *short_hostname(struct pool *pool);
