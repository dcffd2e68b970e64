/* What the policy and the PAM files say about one user. Asks the name service, so can hang. */
#pragma once

#include "launcher/state/view.h"

/*
 * The settings for a user; `service` and `from` are NULL unless it is about one login.
 * System accounts and the groups that jump over the module come out as Exempt=yes, from line 0.
 */
int user_settings(struct view *view, const struct account *account, const char *service,
                  const char *from, struct settings *ret);

/* The same with Hours= judged as of a later date. */
int user_settings_at(struct view *view, const struct account *account, int64_t date,
                     struct settings *ret);

/* For what changes a user's running work: it also fails if an exempt group cannot be looked up. */
int user_settings_of_uid(struct view *view, uid_t uid, struct settings *ret);
/* False also if that cannot be told. */
bool user_is_exempt(struct view *view, uid_t uid);
