/* Users and groups, from the name service. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

struct account {
    const char *name, *shell;
    uid_t uid;
    gid_t gid;
};

/* Both return -ENOENT if there is no such user. The first goes by the uid if `name` is NULL. */
int account_look_up(struct pool *pool, const char *name, uid_t uid, struct account *ret);
int account_by_name(struct pool *pool, const char *name, struct account *ret, struct error *error);

/* UID_MIN of /etc/login.defs, or 0 if that file is there and does not read. */
int64_t first_ordinary_uid(struct pool *pool);
/* The same from the text of the file, which may be NULL. */
int64_t login_defs_uid_min(const char *content);

/* Whether /etc/passwd has it. */
bool uid_is_local(uid_t uid);

/* root, an account of /etc/passwd below UID_MIN, or a greeter of GDM. These are always exempt. */
bool uid_is_system(uid_t uid);

/* Returns 1 or 0. A group that cannot be found is an error: its directory may be down. */
int account_in_group(const struct account *account, const char *group, struct error *error);
