/* The calls to systemd that only root's side makes. */
#pragma once

#include "launcher/state/view.h"
#include "pam_gres/confine/unit.h"

/* These three do not wait for the unit. One that is gone already counts as stopped. */
int systemd_start(struct view *view, const char *unit);
int systemd_stop(struct view *view, const char *unit);
int systemd_kill(struct view *view, const char *unit);

/* True also if systemd does not say. */
bool systemd_has_loaded(struct view *view, const char *unit);

/* Has a unit's main process read its configuration again. */
int systemd_hang_up(struct view *view, const char *unit);

/* The slice's MemoryMax=, whether or not it runs; 0 for none. */
int systemd_site_memory(struct view *view, const char *slice, int64_t *ret);

#define RUNTIME_DROP_INS "/run/systemd/system.control"

int systemd_reload(struct view *view);

int systemd_limit(struct view *view, const char *unit, const struct limits *limits, unsigned which);
/* scope_start() under a lock, so with `no_wait`. It sets no limit in audit mode. */
int systemd_start_scope(struct view *view, const struct scope *scope, struct new_scope unit);

/* Queues the start of a transient slice with this limit, or with 0 none, unless it exists. */
int systemd_start_slice(struct view *view, const char *slice, int64_t memory);

/* SIGTERM and SIGCONT for all of its processes, and nothing later. */
int systemd_terminate(struct view *view, const char *unit);

struct amount {
    const char *property;
    uint64_t value;
};

/* Gives the slice the amounts, and the filters and I/O limits of the units, outermost first. */
int systemd_copy_limits(struct view *view, const struct strv *units, const struct amount *amounts,
                        size_t n_amounts, const char *slice);

struct user_service {
    const char *unit, *description;
    uid_t uid;
    const char *argv[3];
    struct strv limits; /* as in struct run */
    int64_t stop_usec;
};

/* Queues its start in the user's slice. One that exists already is no failure. */
int systemd_start_service(struct view *view, const struct user_service *service);
