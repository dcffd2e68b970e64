/* The work that no request asks for. */
#pragma once

#include "launcher/broker/broker.h"
#include "launcher/util/process.h"

struct ending {
    uid_t uid;
    const char *id;
};

/* What gresd should do next. */
struct agenda {
    int64_t wake;     /* seconds since the epoch; 0 if nothing is due */
    struct pids pids; /* tend again when one of these exits */
    struct ending *endings;
    size_t n_endings;
    struct strv paths; /* reconcile when one changes; a directory ends with a slash */
};

enum {
    RECONCILE_ASK = 1 << 0,   /* hold the job grants against the scheduler's list */
    RECONCILE_FORCE = 1 << 1, /* trust nothing that was worked out or set before */
};

/* Time limits, idle leases, dead askers, the queue and the shared cores. It never waits long. */
int tend(struct broker *broker, struct agenda *agenda);

/* Surveys the node, then sets or lifts every user's fence as the policy and the PAM files say. */
int reconcile(struct broker *broker, unsigned how, struct agenda *agenda);

/*
 * Makes a reservation of the GRES that users have open without a grant, and appends a line about
 * each to `lines`. With `dry_run` it only says what it would do.
 */
int adopt_devices_in_use(struct broker *broker, bool dry_run, struct strv *lines);

void agenda_write(struct text *body, const struct agenda *agenda);
int agenda_read(const struct record *record, struct agenda *ret, struct error *error);
