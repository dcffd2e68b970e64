/* Makes the fences follow the PAM files that `gres setup` has changed. Errors are in the view. */
#pragma once

#include "launcher/state/view.h"

/* `view` is from root_open(). */
int setup_raise_fences(struct view *view);

/* It loads the view, unless there can be no fence. */
int setup_lift_fences(struct pool *pool, struct view *view, bool *needs_reload);
