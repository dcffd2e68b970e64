/* One structured journal entry for each admission, refusal, grant, end and kill. */
#pragma once

#include "pam_gres/grant/grant.h"

struct event {
    const char *name; /* GRES_EVENT: admit, refuse, lockout, exempt, grant, end, kill and so on */
    int priority;
    uid_t uid;
    const char *user;
    const struct grant *grant; /* may be NULL, as may the four below */
    const char *reason;
    const char *cause; /* of a refusal, in one word */
    const char *service;
    const char *status; /* the exit status of a submitted run */
    bool audit;
};

/* Returns a negative errno if the entry was not sent. */
int journal_event(struct pool *pool, const struct event *event, const char *format, ...) PRINTF(3);

/* GRES_USAGE, which `gres report` sums: TYPE:HELD/CAPACITY for each GPU. */
const char *journal_gpu_usage(struct pool *pool, const struct grant *grant);
