/* The command of --notify, which runs once after a run's end, in a service of its user's. */
#pragma once

#include "launcher/state/runs.h"

/*
 * Starts a service for each notice that is due, as far as the users' services are free.
 * `ret_stamp` tells which are due, and is 0 if none is.
 */
int notices_start(struct view *view, uint32_t *ret_stamp);

/* Gives a notifier the user's run with its launch. No other token gets it afterwards. */
int notice_take(struct view *view, uid_t uid, const char *id, int64_t token, struct run *ret);
