/* Ends a spared process, or a desktop's, that starts to use a GPU which its user does not hold. */
#pragma once

#include "launcher/state/view.h"

/* Returns when to look again, in monotonic microseconds; 0 if the user has nothing to watch. */
int64_t spared_watch(struct view *view, uid_t uid);
