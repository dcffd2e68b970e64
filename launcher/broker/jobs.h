/* Holds the job grants against what the scheduler says. */
#pragma once

#include "launcher/broker/broker.h"

/* Leaves time to set the fence before the module gives up. */
#define LOGIN_PATIENCE (USEC_PER_SEC * 7 / 2)
#define UPKEEP_PATIENCE (20 * USEC_PER_SEC)

/*
 * Records the jobs that the scheduler lists, completes those that were only reported, and marks
 * as ending those that it proves to be over. For one user, or with `uid` NULL for all.
 * If the scheduler does not answer, it completes what the node alone can tell, and fails.
 * `ret_notice` is a word about a pending job, or NULL.
 */
int jobs_sync(struct broker *broker, const uid_t *uid, int64_t patience_usec,
              const char **ret_notice);

/* For a login: the same, unless another worker has asked since `called`. */
int jobs_sync_for_login(struct broker *broker, uid_t uid, int64_t called, const char **ret_notice);

/* Why the answer, asked for at a monotonic time, proves the grant to be over; or NULL. Pure. */
const char *job_proven_over(const struct grant *grant, const struct jobs *answer, int64_t asked);
