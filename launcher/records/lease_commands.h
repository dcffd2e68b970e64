/* The command of a live `gres run`. A grant's record is public, so this lies where only root reads.
 */
#pragma once

#include "launcher/state/view.h"

/* `command` may be NULL. No lease is worth refusing for this, so a failure only loses the text. */
void lease_keep_command(struct view *view, const struct grant *lease, const char *command);
/* NULL if it has none. */
const char *lease_command(const struct view *view, const struct grant *lease);
void lease_forget_command(const struct view *view, const struct grant *lease);
