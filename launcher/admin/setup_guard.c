#include "launcher/admin/setup_guard.h"

#include <glob.h>
#include <grp.h>
#include <stdlib.h>

#include "launcher/state/user_settings.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/policy/decision.h"

static int check_groups(const struct strv *groups, bool offline, struct error *error)
{
    EACH_STRING (group, *groups) {
        int r = pam_check_group(*group, error);
        if (r < 0)
            return r;
        if (!offline && !getgrnam(*group))
            return fail(error, ENOENT,
                        "there is no group '%.60s'; create it, or give --exempt without it",
                        *group);
    }
    return 0;
}

/* The jumps need pam_succeed_if, and it marks the directory in which libpam looks. */
static int check_modules(struct pool *pool, struct error *error)
{
    bool found = false;
    glob_t matches = {0};

    if (glob("{,/usr}/lib{,64,/*}/security/pam_succeed_if.so", GLOB_BRACE, NULL, &matches) == 0)
        EACH (path, matches.gl_pathv, matches.gl_pathc) {
            *strrchr(*path, '/') = '\0';
            found |= access(pool_printf(pool, "%s/" PAM_MODULE, *path), R_OK) == 0;
        }
    globfree(&matches);
    return found ? 0
                 : fail(error, ENOENT,
                        PAM_MODULE " is not installed beside pam_succeed_if.so, where libpam "
                                   "looks; install the package, or run make install");
}

static int check_keeps_access(struct view *view, enum source source, const char *uid_text,
                              struct error *error)
{
    struct strv connection = split(view->pool, getenv("SSH_CONNECTION"), " ");
    const char *from = connection.n ? connection.at[0] : "";
    struct settings settings;
    struct account account;
    int64_t uid;

    if (!parse_number(uid_text, UINT32_MAX - 1, &uid) ||
        account_by_uid(view->pool, (uid_t)uid, &account, error) < 0)
        return 0;
    if (user_settings(view, &account, "sshd", from, &settings) < 0)
        return fail(error, EACCES, "this would lock %s out: %s", account.name, view->error.text);
    if (settings.of[SET_EXEMPT].value || no_grant_rule(&settings, source) == NO_GRANT_SHARED)
        return 0;
    return fail(error, EACCES,
                "this would lock you out, as %s could log in only with a grant; name a group of "
                "yours with --exempt",
                account.name);
}

/* The caller is whoever became root. sudo's variable can only add a refusal. */
static int check_caller(struct view *view, enum source source, struct error *error)
{
    int r = check_keeps_access(view, source, file_value(view->pool, "/proc/self/loginuid"), error);
    return r < 0 ? r : check_keeps_access(view, source, getenv("SUDO_UID"), error);
}

int setup_guard(struct view *view, const struct pam_wishes *wishes, enum source source,
                bool offline, struct error *error)
{
    int r = check_groups(&wishes->exempt_groups, offline, error);

    if (r >= 0)
        r = check_modules(view->pool, error);
    if (r < 0 || wishes->audit || offline)
        return r;
    view->node.exempt_groups = wishes->exempt_groups;
    return check_caller(view, source, error);
}
