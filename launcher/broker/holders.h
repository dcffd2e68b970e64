/* Which processes have GRES files open or mapped. Only root sees other users' processes. */
#pragma once

#include "launcher/broker/census.h"
#include "launcher/util/process.h"

struct holder {
    struct process process;
    uid_t uid; /* of the user whose slice it is in, else its own */
    struct strv files;
};

struct holders {
    struct holder *at;
    size_t n;
    bool unsure; /* the processes were too many, too deep or too quick to see them all */
};

/* The processes in the cgroup, or below it, that have one of the files open or mapped. */
struct holders holders_in_cgroup(struct pool *pool, const char *cgroup, const struct strv *files);
/* The same, but it does not enter the cgroups below it that `except` names. */
struct holders holders_in_cgroup_except(struct pool *pool, const char *cgroup,
                                        const struct strv *except, const struct strv *files);

/*
 * The processes anywhere that have a GRES file open, each with the files that no grant of its
 * user covers. The system's monitoring and display daemons are left out.
 */
struct holders holders_stray(struct pool *pool, const struct node *node,
                             const struct census *census);
