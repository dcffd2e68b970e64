/* Asks the name service and the policy for a user's terms. */
#pragma once

#include "launcher/state/terms.h"

/*
 * Looks the user up and records the terms; after a failure the old ones stand. It also marks the
 * leases of a deleted account as ending. This can hang, so hold no lock.
 */
int terms_renew(struct view *view, uid_t uid);

#define USER_DELETED "its user was deleted"

/* Whether the account with this uid and name is gone. `name_of_uid` is NULL for a free uid. */
bool owner_is_deleted(struct view *view, uid_t uid, const char *user, const char *name_of_uid,
                      bool was_local);

/* terms_renew() in a child with a short deadline, for a caller that has other users to serve. */
int terms_renew_quickly(struct view *view, uid_t uid);
