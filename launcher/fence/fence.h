/* Brings one user's slice in line with the records: the fence, and the scopes inside it. */
#pragma once

#include "launcher/records/renew_terms.h"
#include "launcher/state/view.h"

enum {
    FENCE_NEEDED = 1 << 0, /* something is about to run in the slice */
    FENCE_FORCE = 1 << 1,  /* set it even if its record is current */
};

/*
 * Sets, changes or lifts the fence, reads it back, and then makes the unfenced grants active. It
 * uses only the records, so call terms_renew() first if the policy may have changed. -ERANGE means
 * that the device filter took effect, but another limit did not.
 */
int fence_sync(struct view *view, uid_t uid, unsigned how);
