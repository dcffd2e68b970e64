/*
 * Holds the job grants against what the scheduler says, asking about one job or one user at a time.
 * Each function completes grants, and marks as ending those that an answer proves to be over. If
 * the scheduler does not answer, it completes what the node alone can tell, and fails.
 */
#pragma once

#include "launcher/state/view.h"

/* Below LONGEST_SILENCE, after which the module takes gresd for hung. */
#define LOGIN_PATIENCE (20 * USEC_PER_SEC)
#define UPKEEP_PATIENCE (20 * USEC_PER_SEC)
/* For an answer that would only make a message truer. */
#define BRIEF_PATIENCE (USEC_PER_SEC * 7 / 2)
#define EVERY_USER ((uid_t)-1)

enum job_selection {
    JOBS_DUE,      /* by job_question_time(): in a steady state, none */
    JOBS_IN_DOUBT, /* and those that may have ended without an epilog */
    JOBS_STALE,    /* whose time limit is about to be shown, and may have changed */
    JOBS_ALL,      /* and those that run here without a grant */
};

int jobs_sync(struct view *view, enum job_selection selection, uid_t owner, int64_t patience_usec);

/* The same for one job that is about to end, if its question is due. */
void job_describe(struct view *view, const struct grant *grant, int64_t patience_usec);

/* The same for one grant, whatever was asked before. */
int job_sync(struct view *view, const struct grant *grant, int64_t patience_usec);

/*
 * For a login that came at the monotonic time `called`: completes the user's reported jobs, and
 * with `find_more` looks for others. `ret_notice` is a word about a pending job, or NULL.
 */
int jobs_sync_for_login(struct view *view, const struct account *account, bool find_more,
                        int64_t called, const char **ret_notice);
