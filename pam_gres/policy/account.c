#include "pam_gres/policy/account.h"

#include <glob.h>
#include <grp.h>
#include <pwd.h>

#include "pam_gres/base/file.h"
#include "pam_gres/base/quantity.h"

#define FIRST_BUFFER ((size_t)4096)
#define LARGEST_BUFFER ((size_t)16 << 20)
#define LOGIN_DEFS "/etc/login.defs"
#define DEFAULT_UID_MIN 1000

int account_look_up(struct pool *pool, const char *name, uid_t uid, struct account *ret)
{
    struct passwd entry, *found = NULL;
    int code = ERANGE;

    for (size_t size = FIRST_BUFFER; code == ERANGE && size <= LARGEST_BUFFER; size *= 4) {
        char *buffer = pool_alloc(pool, size, 1);
        if (!buffer)
            return -ENOMEM;
        code = name ? getpwnam_r(name, &entry, buffer, size, &found)
                    : getpwuid_r(uid, &entry, buffer, size, &found);
    }
    if (!found)
        return code > 0 ? -code : -ENOENT;
    *ret = (struct account){entry.pw_name, entry.pw_shell, entry.pw_uid, entry.pw_gid};
    return 0;
}

int account_by_name(struct pool *pool, const char *name, struct account *ret, struct error *error)
{
    int r = account_look_up(pool, name, 0, ret);
    if (r == -ENOENT)
        return fail(error, ENOENT, "there is no user '%.60s'", name);
    return r < 0 ? fail_result(error, r, "cannot look up user '%.60s'", name) : 0;
}

int64_t login_defs_uid_min(const char *content)
{
    int64_t uid;

    for (const char *line = content; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        const char *value = after_prefix(line, "UID_MIN");
        if (value && (value += strspn(value, " \t"), scan_number(&value, &uid)))
            return uid;
    }
    return DEFAULT_UID_MIN;
}

int64_t first_ordinary_uid(struct pool *pool)
{
    const char *content = file_value(pool, LOGIN_DEFS);

    /* If the file did not read, UID_MIN may be lower than the default: exempt nobody by it. */
    bool known = content ? *content : access(LOGIN_DEFS, F_OK) < 0 && errno == ENOENT;
    return known ? login_defs_uid_min(content) : 0;
}

bool uid_is_local(uid_t uid)
{
    AUTO_POOL struct pool pool = {0};
    struct strv lines = {0};

    (void)strv_split(&pool, or_else(file_value(&pool, "/etc/passwd"), ""), "\n", &lines);
    EACH_STRING (line, lines) {
        const char *password = strchr(*line, ':');
        const char *digits = password ? strchr(password + 1, ':') : NULL;
        int64_t listed;
        if (digits && (digits++, scan_number(&digits, &listed)) && listed == uid)
            return true;
    }
    return false;
}

/* systemd sets the range aside, but a directory may have users in it. GDM makes each a home. */
static bool uid_is_greeter(uid_t uid)
{
    struct stat status;
    glob_t homes = {0};
    bool found = false;

    if (uid >= 60578 && uid <= 60705 && glob("/run/gdm*/home/*", 0, NULL, &homes) == 0)
        EACH (home, homes.gl_pathv, homes.gl_pathc)
            found |= lstat(*home, &status) == 0 && status.st_uid == uid;
    globfree(&homes);
    return found;
}

bool uid_is_system(uid_t uid)
{
    AUTO_POOL struct pool pool = {0};

    /* A directory user with a low uid is an ordinary user. */
    return uid == 0 || uid_is_greeter(uid) ||
           (uid < first_ordinary_uid(&pool) && uid_is_local(uid));
}

/* Directory services may leave a group's member list empty, so ask from the user's side. */
static int has_supplementary_group(struct pool *pool, const struct account *account, gid_t gid)
{
    for (int room = 64, count = room;; room = count) {
        gid_t *groups = pool_alloc(pool, (size_t)room, sizeof(*groups));
        if (!groups)
            return -ENOMEM;
        if (getgrouplist(account->name, account->gid, groups, &count) >= 0) {
            EACH (group, groups, count)
                if (*group == gid)
                    return 1;
            return 0;
        }
        if (count <= room)
            return -EIO;
    }
}

int account_in_group(const struct account *account, const char *group, struct error *error)
{
    AUTO_POOL struct pool pool = {0};
    struct group entry, *found = NULL;
    int r = -ERANGE;

    for (size_t size = FIRST_BUFFER; r == -ERANGE && size <= LARGEST_BUFFER; size *= 4) {
        char *buffer = pool_alloc(&pool, size, 1);
        r = buffer ? -getgrnam_r(group, &entry, buffer, size, &found) : -ENOMEM;
    }
    if (!found && (r >= 0 || r == -ENOENT))
        return fail(error, ESRCH,
                    "cannot find group '%.60s'; create it, or take it out of the policy", group);
    if (found)
        r = entry.gr_gid == account->gid ? 1
                                         : has_supplementary_group(&pool, account, entry.gr_gid);
    return r < 0 ? fail_result(error, r, "cannot look up group '%.60s'", group) : r;
}
