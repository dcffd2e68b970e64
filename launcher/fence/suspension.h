/* Freezes and thaws the logins beside a job with that job. Slurm stops those in the extern step. */
#pragma once

#include "launcher/state/places.h"

/* Whether the scope has grants, and all of them are suspended. Pure. */
bool scope_is_suspended(const struct scope *scope, const struct holdings *holdings);

/* Freezes the suspended scopes, and thaws any other scope that it froze before. Needs LOCK_USER. */
void scopes_follow_suspension(struct view *view, const struct holdings *holdings,
                              struct places *places);
