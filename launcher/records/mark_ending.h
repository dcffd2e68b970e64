/* The first step of a grant's end. */
#pragma once

#include "launcher/state/view.h"

struct ending {
    enum end_cause cause; /* for the code */
    const char *reason;   /* for people */
};

#define BECAUSE(cause, reason) ((struct ending){cause, reason})
/* For finishing an end whose record already says why. */
#define AS_MARKED BECAUSE(END_UNSTATED, NULL)

/* GRES_CAUSE of an end that no history has. */
#define CAUSE_NOT_BEGUN "not-begun"
/* GRES_CAUSE of an end after which the run waits again. */
#define CAUSE_GAVE_WAY "gave-way"

/* Whether a submitted run that has not begun is over too. After any other end it waits again. */
static inline bool end_cancels_run(enum end_cause cause)
{
    return cause == END_RELEASED || cause == END_USER_DELETED;
}

/*
 * From here on no login gets the grant. Returns -ESTALE if it was ending already, unless this end
 * cancels a run that was only giving way.
 */
int grant_mark_ending(struct view *view, struct grant *grant, struct ending why);
/* The same, but it fails if the time limit has changed since the caller read the grant. */
int grant_mark_unless_extended(struct view *view, struct grant *grant, struct ending why);
