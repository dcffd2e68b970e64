/* Setting up a server that is in use: who is using a GPU keeps it. */
#pragma once

#include "launcher/state/view.h"

/*
 * Makes a reservation of the GRES that users use without a grant, and appends a line about
 * each to `lines`. With `dry_run` it only says what it would do.
 */
int reserve_devices_in_use(struct view *view, bool dry_run, struct strv *lines);
