/* The variables that keep a framework within a share, and yield to the user's own. */
#pragma once

#include "pam_gres/base/text.h"

/*
 * A grant's variables, followed by the changes that its defaults make to this process's
 * environment. The defaults of an earlier share go, or they would shrink the next lease.
 */
struct strv variables_with_defaults(struct pool *pool, const struct strv *variables);
