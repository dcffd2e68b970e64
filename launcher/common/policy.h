/* What only the programs ask of the settings and the name service. */
#pragma once

#include "pam_gres/policy/account.h"
#include "pam_gres/policy/setting.h"

/* The text of a setting that takes free text or "none"; NULL for "none". */
const char *setting_text(const struct settings *settings, enum setting_id id);
/* SharedMemory= in bytes on this machine; 0 for none. Its value is negative for a percentage. */
int64_t settings_shared_memory(const struct settings *settings, int64_t ram);

/* Returns -ENOENT if there is no such user. */
int account_by_uid(struct pool *pool, uid_t uid, struct account *ret, struct error *error);
