/* Users who have come and gone, so that the upkeep's cost follows those who are here. */
#pragma once

#include "launcher/state/view.h"

/* Removes the records and the fence of a user who has had no process and no grant for a while. */
bool user_forget_if_gone(struct view *view, uid_t uid);

/* Removes a fence from a directory of systemd's drop-ins, if its device list has `mark` in it. */
bool fence_remove_drop_ins(struct view *view, const char *name, const char *mark);
