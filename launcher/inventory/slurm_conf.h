/* The parts of slurm.conf that concern one node. */
#pragma once

#include "launcher/inventory/conf.h"
#include "pam_gres/base/idset.h"
#include "pam_gres/grant/want.h"

struct slurm_conf {
    const char *node;
    struct place place; /* of the node's line */
    struct strv gres_types;
    struct wants gres;                            /* the node's Gres=, each name and type once */
    int cpus, sockets, cores_per_socket, threads; /* 0 where the line does not say */
    int core_spec_count;
    struct idset cpu_spec;
    const char *parameters; /* SlurmdParameters= and the node's Parameters= */
    struct strv prologs, epilogs;
    const char *prolog_flags, *task_plugin;
};

/* Below `root`: slurm.conf where packages put it, or a configless node's cached copy; or NULL. */
const char *slurm_conf_find(struct pool *pool, const char *root);

/*
 * Reads the line whose NodeName= or NodeHostname= has one of the names.
 * Returns -ENXIO if there is none.
 */
int slurm_conf_parse(struct pool *pool, const struct conf *conf, const struct strv *names,
                     struct slurm_conf *ret, struct error *error);

/* The last value of a global key in slurm.conf or cgroup.conf, or NULL. */
const char *conf_global(struct pool *pool, const struct conf *conf, const char *key);
