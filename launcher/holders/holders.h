/* Finds the processes that have GRES files open or mapped, or a context on their GPUs. */
#pragma once

#include "launcher/holders/open_files.h"
#include "launcher/inventory/drivers.h"
#include "launcher/util/process.h"

struct holder {
    struct process process;
    uid_t uid; /* the user whose slice the process is in, or else its own uid */
    struct strv files;
};

struct holders {
    struct holder *at;
    size_t n;
    bool evasive;        /* some may be unseen: they come and go too fast, or nest too deep */
    const char *cut_off; /* why the search did not finish, or NULL */
};

/* The holders in the cgroup and below it, except in the cgroups that `except` names. */
struct holders holders_in_cgroup(const struct search *search, const char *cgroup,
                                 const struct strv *except);

/* The holders among these processes, judged by their descriptors alone. */
struct holders holders_among(const struct search *search, const struct pids *pids);

/* The processes in the cgroup and below it that have a context on one of the files' GPUs. */
struct holders holders_of_contexts(struct pool *pool, const struct drivers *drivers,
                                   const struct strv *files, const char *cgroup);
/*
 * Adds the context's process as a holder, unless it has exited. If the process is a holder already,
 * adds the context's file to it.
 */
void holders_add_context(struct pool *pool, struct holders *holders,
                         const struct gpu_context *context);

/* Whether the search saw everything, and found no holder. */
bool holders_none(const struct holders *holders);
