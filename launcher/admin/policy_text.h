/* Edits the text of the policy. Pure, and for a fatal pool. */
#pragma once

#include "pam_gres/policy/policy.h"

/* The policy's text with this value of Scheduler=, and all else as it was. */
const char *policy_with_scheduler(struct pool *pool, const struct policy *policy, const char *word);
