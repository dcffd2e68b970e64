/* Under which of its user's leases a process uses a shared GPU, and what each share then uses. */
#pragma once

#include "launcher/allocate/share_accounts.h"
#include "launcher/state/all_records.h"
#include "launcher/state/places.h"

struct node_accounts {
    struct gpu_accounts *at;
    size_t n;
};

/*
 * The leases, ending ones too, that give a process in this scope the file; the oldest first.
 * Outside a scope (NULL) it is those in `named`, else the reservations, else all. Pure.
 */
struct strv leases_behind(struct pool *pool, const struct holdings *holdings,
                          const struct scope *scope, const char *named, const char *file);

/* The same for a process of that user. Outside a scope, its GRES_GRANT names the leases. */
struct strv leases_of_process(struct pool *pool, const struct holdings *holdings,
                              const struct places *places, pid_t pid, const char *file);

/* By view->drivers, for each GPU that has an answer there and is not held without shares. */
struct node_accounts shares_measure(struct view *view, const struct all_records *records);
