/* The calls to systemd that only root's programs make. */
#pragma once

#include "launcher/state/view.h"
#include "pam_gres/confine/unit.h"

/* These three do not wait for the unit. One that is gone already counts as stopped. */
int systemd_start(struct view *view, const char *unit);
int systemd_stop(struct view *view, const char *unit);
int systemd_kill(struct view *view, const char *unit);

/* Also true if systemd does not answer. */
bool systemd_has_loaded(struct view *view, const char *unit);

/* Has a unit's main process read its configuration again. */
int systemd_hang_up(struct view *view, const char *unit);

/* The slice's MemoryMax=, whether or not it runs; 0 for none. */
int systemd_site_memory(struct view *view, const char *slice, int64_t *ret);

#define RUNTIME_DROP_INS "/run/systemd/system.control"

int systemd_limit(struct view *view, const char *unit, const struct limits *limits, unsigned which);
int systemd_allow_memory_nodes(struct view *view, const char *unit, const struct idset *nodes);
/*
 * scope_start() for a caller that holds a lock, so it sets `no_wait`. Sets no limit in audit mode.
 */
int systemd_start_scope(struct view *view, const struct scope *scope, struct new_scope unit);

/* Queues the start of a transient slice, unless it exists. A `memory` of 0 means no limit. */
int systemd_start_slice(struct view *view, const char *slice, int64_t memory);

/* Sends SIGTERM and SIGCONT to all of the unit's processes. No SIGKILL follows. */
int systemd_terminate(struct view *view, const char *unit);

struct amount {
    const char *property;
    uint64_t value;
};

/*
 * Gives the slice the amounts, and the filters and I/O limits of `units`. The outermost unit comes
 * first in that list.
 */
int systemd_copy_limits(struct view *view, const struct strv *units, const struct amount *amounts,
                        size_t n_amounts, const char *slice);

struct user_service {
    const char *unit, *description;
    uid_t uid;
    const char *argv[3];
    struct strv limits;      /* as in struct run */
    const char *pam_service; /* to open a session with, or NULL; it must then call sd_notify() */
    const char *after;       /* a unit whose start it waits for, or NULL */
    int64_t stop_usec;
    int64_t errand_usec; /* if set, it is stopped after so long, and can open no GRES */
};

/*
 * Queues the service's start in the user's slice. It is no failure if the service exists already.
 * Returns -EDEADLK while the slice is stopping.
 */
int systemd_start_service(struct view *view, const struct user_service *service);
