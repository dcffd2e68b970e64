/* A submitted run, and its rows in gresd's replies. */
#pragma once

#include "launcher/state/ticket.h"
#include "launcher/state/view.h"

#define WITH_SESSION "session"

struct run {
    struct ticket ticket;
    const char *log;
    const char *launch; /* its command, directory and environment; only gres reads this */
    /*
     * The caller's rlimits, as NUMBER:SOFT:HARD with -1 for none; other properties of the run's
     * service, as NAME=NUMBER; and WITH_SESSION if the user had a runtime directory.
     */
    struct strv limits;

    int64_t start;           /* when its command was let start; it never is again */
    const char *boot, *gres; /* as of then */
    bool has_status;
    int status;
    int64_t end; /* 0 until it is over */
    const char *reason;
};

/* While the node boots or shuts down, its file systems and its directory may be missing. */
bool node_admits_no_runs(void);

const char *run_unit(struct pool *pool, const char *id);
/* The service that tries, without a lease, whether a stalled run could start. */
const char *run_trial_unit(struct pool *pool, const char *id);

/* Whether it is the lease of a submitted run whose command has not been let start. */
bool lease_is_preparing(const struct grant *lease);

void run_write(struct text *body, const struct run *run);
int run_read(const struct record *record, struct run *ret, struct error *error);
