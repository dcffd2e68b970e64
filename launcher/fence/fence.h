/* Brings one user's slice in line with the records: the fence, and the scopes inside it. */
#pragma once

#include "launcher/records/renew_terms.h"
#include "launcher/state/view.h"

enum {
    FENCE_NEEDED = 1 << 0, /* something is about to run in the slice */
    FENCE_FORCE = 1 << 1,  /* set it even if its record is current */
};

/*
 * Sets, moves or lifts the fence, reads it back, and then makes the unfenced grants active. It goes
 * by the records alone: call terms_renew() first if the policy may say something new.
 * -ERANGE says that the devices took, and only another limit did not.
 */
int fence_sync(struct view *view, uid_t uid, unsigned how);
