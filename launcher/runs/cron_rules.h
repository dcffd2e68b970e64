/* The account rules of cron's PAM service, which know of a directory's locks and of pam_access. */
#pragma once

#include "pam_gres/base/pool.h"

/* Whether they would stop a cron job of the user. It can hang, so call it in a child. */
bool cron_rules_refuse(struct pool *pool, const char *user);
