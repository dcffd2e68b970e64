/*
 * Asks the GPUs' drivers, which can hang beyond the reach of SIGKILL. One child on the whole node
 * asks at a time, and writes a record that all share, so a hang costs one process and one wait.
 */
#pragma once

#include "launcher/inventory/drivers.h"

/* How long after a question began it is still waited for, besides the time that the last took. */
#define DRIVER_PATIENCE (2 * USEC_PER_SEC)
#define LONG_DRIVER_PATIENCE (10 * USEC_PER_SEC) /* where silence would cost someone's work */
/* A driver hangs once no further GPU has answered for this long. Until then it is only slow. */
#define DRIVER_HANGS_AFTER (90 * USEC_PER_SEC)
/* Written when an answer differs from the one before it, in the directory of the records. */
#define DRIVER_NEWS "drivers.news"

struct driver_question {
    const char *state; /* the directory of the records */
    int64_t max_age;   /* of an answer that will do; 0 for one that is begun after this call */
    int64_t patience;
    bool takes_late; /* a slow driver's last answer will do while its next is awaited */
};

/* Empty without a driver. With no answer in time it has only identities, and says why. */
struct drivers drivers_ask(struct pool *pool, struct driver_question question);
/* The identities on record, and the silence if a question is overdue. It asks nothing. */
struct drivers drivers_recall(struct pool *pool, const char *state);
/* Notes that work has failed, perhaps for a GPU that has fallen sick since the last answer. */
void drivers_doubt(const char *state);
/* Forgets the GPUs of a driver that is gone for good. */
void drivers_forget(struct pool *pool, const char *state);
