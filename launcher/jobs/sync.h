/*
 * Holds the job grants against what the scheduler says, asking about one job or one user at a time.
 * Each function completes grants, and marks as ending those that an answer proves to be over. If
 * the scheduler does not answer, it completes what the node alone can tell, and fails.
 */
#pragma once

#include "launcher/state/view.h"

/* Leaves time to set the fence before the module gives up. */
#define LOGIN_PATIENCE (USEC_PER_SEC * 7 / 2)
#define UPKEEP_PATIENCE (20 * USEC_PER_SEC)

enum job_selection {
    JOBS_IN_DOUBT,    /* as job_needs_question() says: in a steady state, none */
    JOBS_UNDESCRIBED, /* that only a prolog has spoken of */
    JOBS_ALL,         /* and those that run here without a grant */
};

int jobs_sync(struct view *view, enum job_selection selection, int64_t patience_usec);

/* The same for one grant. */
int job_sync(struct view *view, const struct grant *grant, int64_t patience_usec);

/*
 * For a login that came at the monotonic time `called`: completes the user's reported jobs, and
 * with `find_more` looks for others. `ret_notice` is a word about a pending job, or NULL.
 */
int jobs_sync_for_login(struct view *view, const struct account *account, bool find_more,
                        int64_t called, const char **ret_notice);
