/* The account rules of cron's PAM service, which know when a directory's account has expired. */
#pragma once

#include "pam_gres/base/pool.h"

/*
 * Other refusals do not count, as many sites bar their users from cron alone. It can hang, so call
 * it in a child.
 */
bool cron_rules_say_expired(struct pool *pool, const char *user);
