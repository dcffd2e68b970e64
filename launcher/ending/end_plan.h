/* What the end of a grant stops, narrows and searches. Pure. */
#pragma once

#include "launcher/state/places.h"
#include "launcher/state/terms.h"

struct end_facts {
    const struct grant *grant; /* it is marked as ending */
    struct holdings holdings;
    struct places places;
    struct terms terms;
    struct strv units;      /* as from fence_list_units() */
    struct strv desktop;    /* as from desktop_cgroups() */
    struct strv leaderless; /* the scopes whose command has exited */
    bool step_is_gone;      /* the daemon of the job's extern step has died, and left its logins */
    bool enforces, audit;
    const char *own_cgroup; /* of the process that will carry the plan out */
};

struct end_plan {
    struct scopes narrowed; /* the scopes that stay, as they are to be */
    struct strv stop;       /* the cgroups of the units to stop, and any that Slurm has left */
    struct strv commands;   /* the cgroups in `stop` that get only SIGTERM */
    struct scopes shells;   /* of gres shell: each is hung up once the holders are gone */
    struct strv apart;      /* the commands of other ending leases, which have their own grace */
    bool only_users;     /* its user is exempt, and may have any GPU open: only a context counts */
    struct strv search;  /* the cgroups in which each holder of a released file is ended */
    struct strv others;  /* the cgroups in `search` that are scopes of other grants */
    struct strv desktop; /* the cgroups that are never stopped or killed as a whole */
    int64_t grace;       /* seconds between SIGTERM and SIGKILL */
};

struct end_plan end_plan(struct pool *pool, const struct end_facts *facts);

/* The grant's files that no other live grant of its user has. */
struct strv released_files(struct pool *pool, const struct grant *grant,
                           const struct holdings *holdings);

/* Whether the cgroup, which may be NULL, is one of those in `list` or lies below one. */
bool cgroup_is_among(const char *cgroup, const struct strv *list);
