/* The logins beside a job stop and go on with it. Those in its extern step are Slurm's to stop. */
#pragma once

#include "launcher/state/places.h"

/* Whether the scope has grants, and all of them are suspended. Pure. */
bool scope_is_suspended(const struct scope *scope, const struct holdings *holdings);

/* Freezes those scopes, and thaws the others that it has frozen. Needs LOCK_USER. */
void scopes_follow_suspension(struct view *view, const struct holdings *holdings,
                              struct places *places);
