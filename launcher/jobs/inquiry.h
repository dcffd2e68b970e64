/* One worker's questions to the scheduler, and what each answer does to a grant. */
#pragma once

#include "launcher/state/view.h"

struct inquiry {
    struct view *view;
    const struct scheduler *scheduler;
    struct scheduler_context context;
    struct strv local; /* ids of the jobs that run here */
    uint32_t activity;
    int64_t asked, asked_wall;
    bool silent;         /* the scheduler has failed to answer, so it is not asked again */
    const char *problem; /* the first failure */
};

bool inquiry_is_possible(const struct view *view);
struct inquiry inquiry_start(struct view *view, int64_t patience_usec);
/* Fails with the first question that has failed. */
int inquiry_result(const struct inquiry *inquiry);

/* Whether the grant is of this node's scheduler, and not ending. */
bool is_live_job(const struct view *view, const struct grant *grant);

/* NULL if there is no answer. */
const struct job *inquiry_ask(struct inquiry *inquiry, const char *id);

/* Completes the grant by an answer, which may be NULL, or marks it as ending if that is proof. */
void inquiry_take(struct inquiry *inquiry, const struct job *job, struct grant grant);

/* Both of these; for a job that has just started, by the cheaper question that proves nothing. */
void inquiry_review(struct inquiry *inquiry, const struct grant *grant);

/* The same by one question for all of a user's jobs. Returns a word about a pending one, or NULL.
 */
const char *inquiry_review_user(struct inquiry *inquiry, const char *user,
                                const struct holdings *holdings);

/* Makes a grant of a job that no prolog has reported. */
void inquiry_record(struct inquiry *inquiry, const struct job *job);

/*
 * Completes a reported job without a question, if its cgroup tells the rest. Returns whether it
 * has. `holdings` has the grant.
 */
bool job_complete_locally(struct view *view, const struct holdings *holdings, struct grant *grant);
