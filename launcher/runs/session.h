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
