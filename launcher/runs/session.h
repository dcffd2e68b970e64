/*
 * After a user's last session, logind stops the user's manager and removes /run/user/UID. A command
 * has left its login, so its lease gets a session of its own.
 */
#pragma once

#include "launcher/state/view.h"

bool user_has_runtime_directory(struct pool *pool, uid_t uid);

const char *session_unit(struct pool *pool, const char *id);

/* Queues the start of the session, which ends by itself after the lease. A failure is logged. */
void session_start(struct view *view, uid_t uid, const char *id);

/*
 * The same for a submitted run, which joins the session of its user's other runs if there is one.
 * That lasts until a tick finds the user without such a run. Needs LOCK_USER; returns the unit.
 */
const char *session_share(struct view *view, uid_t uid, const char *id);
