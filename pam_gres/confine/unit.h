/* Calls to systemd. Success means that it took the request; verify.h shows what the kernel did. */
#pragma once

#include "pam_gres/base/bus.h"
#include "pam_gres/confine/limits.h"

#define SYSTEMD_NAME "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER "org.freedesktop.systemd1.Manager"
#define STOP_IN_THE_WAY "org.freedesktop.systemd1.TransactionIsDestructive"

struct new_scope {
    const char *unit, *slice, *description;
    const char *wants; /* a unit to start first, or NULL */
    bool no_hangup;    /* a stop sends SIGTERM alone */
    bool no_wait;      /* while the slice is stopping, fail with -EDEADLK at once */
    pid_t pid;
    const int *pidfd; /* for the same process, if systemd can take one */
    struct limits limits;
};

/* Which properties unit_send_limits() touches. */
enum {
    LIMIT_DEVICES = 1 << 0,
    LIMIT_CPUS = 1 << 1,
    LIMIT_MEMORY = 1 << 2,
    LIMIT_ALL = (1 << 3) - 1,
    LIMIT_FIRST_TIME = 1 << 3, /* the unit has no limits yet, so there is nothing to clear */
};

/* A name that no other scope has had since boot: gres-KIND-PID-TIME.scope. */
const char *unit_scope_name(struct pool *pool, const char *kind, pid_t pid);

/* Returns once the process is in the scope. */
int unit_start_scope(sd_bus *bus, const struct new_scope *scope, struct error *error);

/* Whether to try again after `result`, having paused for the slice. `last_pause` starts at 0. */
bool unit_pause_for_slice(int result, useconds_t *last_pause);

/* These two steps replace the named limits until the next boot. An empty limit is lifted. */
int unit_send_limits(sd_bus *bus, const char *unit, const struct limits *limits, unsigned which,
                     struct bus_call *ret, struct error *error);
int unit_await_limits(sd_bus *bus, const char *unit, struct bus_call *call, struct error *error);
