/*
 * Opens a desktop's screens before its first process runs, whatever the display manager's PAM file
 * has. A drop-in makes each session's scope wait for gres-seat@.service, and logind waits for the
 * scope.
 */
#pragma once

#include "launcher/state/view.h"

/*
 * Writes the drop-in on a workstation, and removes it elsewhere, where it would only slow logins.
 * Appends the paths that change as desktops come and go.
 */
void seat_hook_renew(struct view *view, struct strv *paths);

/* What the service does: it brings the fence of each user who has a desktop up to date. */
int seat_hook_run(struct view *view);
