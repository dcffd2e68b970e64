/* The parts of slurm.conf that concern one node. */
#pragma once

#include "launcher/inventory/conf.h"
#include "pam_gres/base/idset.h"
#include "pam_gres/grant/want.h"

#define SLURM_26_11 2611

struct slurm_conf {
    /* Set before parsing: what slurmd knows by itself. */
    const char *node;
    int release;                /* as 2411 for 24.11; 0 if unknown, which reads as the newest */
    const char *dynamic_line;   /* --conf of slurmd -Z, which stands for the node's line; or NULL */
    const char *own_parameters; /* --parameters, or NULL */

    struct place place; /* of the node's line */
    struct strv gres_types;
    struct wants gres;                            /* the node's Gres=, each name and type once */
    int cpus, sockets, cores_per_socket, threads; /* 0 where the line does not say */
    int core_spec_count;
    bool spec_cores_first;
    struct idset cpu_spec;
    const char *parameters;       /* slurmd's, from all three places */
    struct strv prologs, epilogs; /* full paths, which may be patterns */
    bool prolog_at_allocation;    /* PrologFlags= has Alloc, or a flag that implies it */
    bool has_extern_steps;        /* PrologFlags= has Contain, or a flag that implies it */
    bool cgroup_tasks;            /* TaskPlugin= has task/cgroup */
    bool logins_enter_alone;      /* see struct node */
    bool silences_globs;
    bool private_jobs;            /* PrivateData= has jobs */
    const char *pid_file, *spool; /* with %n and %h still in them */
};

struct geometry {
    int sockets, cores_per_socket, threads;
};

/* Whether the node's Slurm is this release or a later one. */
static inline bool slurm_is_at_least(int release, int first)
{
    return !release || release >= first;
}

/* How many of this name the node's Gres= has, of all types. */
int64_t slurm_conf_count(const struct slurm_conf *slurm, const char *name);

/* Sets *ret to the node whose NodeName=, or whose host's name, is `name`; else to NULL. */
int slurm_conf_find_node(struct pool *pool, const struct conf *conf, const char *name, bool by_host,
                         const char **ret, struct error *error);

/* Fills in the rest of `slurm`. Returns -ENXIO if the node has no line. */
int slurm_conf_parse(struct pool *pool, const struct conf *conf, struct slurm_conf *slurm,
                     struct error *error);

/* What Slurm makes of a line that leaves some of these out. */
struct geometry slurm_conf_geometry(const struct slurm_conf *slurm);

/* Replaces the first %h and then the first %n, as slurmd does in its paths. */
const char *slurm_expand_path(struct pool *pool, const char *path, const char *node,
                              const char *host);
