/*
 * A user's submitted runs share one logind session, as opening one takes longer than all the rest
 * of a run's start. This record names it by the id of the run for which it was opened.
 */
#pragma once

#include "pam_gres/grant/store.h"

#define SHARED_SESSION "session"

extern const struct row_type shared_session_row;

/* Returns -ENOENT if the user's runs share none. */
int shared_session_load(const struct store *store, uid_t uid, const char **ret_id);
