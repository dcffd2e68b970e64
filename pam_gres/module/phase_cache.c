/* Hands what the account phase has read to the session phase. */
#include "pam_gres/module/login.h"

#define KEPT_LOGIN "pam_gres.login"

static void free_kept(pam_handle_t *pam, void *data, int status)
{
    struct pool pool = ((struct login *)data)->pool; /* which holds the login itself */

    (void)pam, (void)status;
    pool_free(&pool);
}

void login_keep(struct login *login)
{
    struct login *kept = pool_alloc(&login->pool, 1, sizeof(*kept));

    if (!kept)
        return;
    *kept = *login;
    if (pam_set_data(login->pam, KEPT_LOGIN, kept, free_kept) == PAM_SUCCESS)
        login->pool = (struct pool){0};
}

const struct login *login_kept(pam_handle_t *pam, const char *user)
{
    const void *data = NULL;

    if (pam_get_data(pam, KEPT_LOGIN, &data) != PAM_SUCCESS || !data)
        return NULL;

    /* Another module, or the application, may have changed the user since. */
    const struct login *kept = data;
    return streq(kept->subject.account.name, user) ? kept : NULL;
}

void login_forget(pam_handle_t *pam)
{
    (void)pam_set_data(pam, KEPT_LOGIN, NULL, NULL);
}

bool login_reuse_records(struct login *login)
{
    const struct login *earlier = login->earlier;

    if (!earlier || !earlier->records_stamp ||
        earlier->records_stamp != store_stamp(&login->store, login->subject.account.uid))
        return false;
    login->has_node = true;
    login->node = earlier->node;
    login->holdings = earlier->holdings;
    return true;
}

bool login_reuse_policy(struct login *login)
{
    struct stat status;

    if (!login->earlier || stat(login->options.policy, &status) < 0 ||
        file_stamp(&status) != login->earlier->policy.stamp)
        return false;
    login->policy = login->earlier->policy;
    /* libpam owns the earlier path. */
    login->policy.path = login->policy.file.path = login->options.policy;
    return true;
}
