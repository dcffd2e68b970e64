/* What a confined login is given and told. */
#include <security/pam_appl.h>
#include <security/pam_ext.h>

#include "pam_gres/module/login.h"

/* What pam_systemd would have set, where it did not run. */
static int add_runtime_directory(struct login *login, struct strv *variables)
{
    struct pool *pool = &login->pool;
    uid_t uid = login->subject.account.uid;
    const char *directory = pool_printf(pool, "/run/user/%u", uid);
    struct stat status;

    if (!directory)
        return -ENOMEM;
    if (login->role != ROLE_LOGIN || pam_getenv(login->pam, "XDG_RUNTIME_DIR") ||
        lstat(directory, &status) < 0 || status.st_uid != uid)
        return 0;
    return strv_add(pool, variables, pool_printf(pool, "XDG_RUNTIME_DIR=%s", directory));
}

int login_export(struct login *login)
{
    const struct decision *decision = &login->decision;
    struct strv variables = login->variables;

    int r = add_runtime_directory(login, &variables);
    if (r >= 0 && decision->verdict == VERDICT_GRANT)
        r = grant_environment(&login->pool, &decision->grant, decision->visibility, &variables);
    if (r < 0)
        return fail_memory(&login->error);

    EACH_STRING (entry, variables) {
        bool removes_nothing = !strchr(*entry, '=') && !pam_getenv(login->pam, *entry);
        if (!removes_nothing && pam_putenv(login->pam, *entry) != PAM_SUCCESS)
            return fail(&login->error, ENOMEM, "cannot set %s", *entry);
    }
    struct strv defaults = {0};
    (void)strv_split(&login->pool, or_else(pam_getenv(login->pam, DEFAULTS_VARIABLE), ""), " ",
                     &defaults);
    EACH_STRING (entry, defaults)
        if (!pam_getenv(login->pam, pool_strndup(&login->pool, *entry, strcspn(*entry, "="))))
            (void)pam_putenv(login->pam, *entry);
    return 0;
}

void login_greet(struct login *login)
{
    const struct decision *decision = &login->decision;
    struct grant shown = decision->grant;
    struct text line = {.pool = &login->pool};
    struct strv others = {0};
    struct error message;

    if (decision->verdict == VERDICT_GRANT) {
        shown.cpus = decision->scope.cpus;
        shown.memory = decision->scope.memory;
        text_add(&line, "%s", or_else(grant_describe(&login->pool, &shown, time(NULL)), "?"));
    } else if (decision->suspended) {
        text_add(&line, "job %s is suspended, so this login is not in it", decision->suspended);
    } else if (has_leases(login->node.source)) {
        text_add(&line,
                 "this login has no GPU; try gres status, gres shell -G1 or gres reserve -G1");
    } else {
        text_add(&line, "you have no job here, so this login has no GPU");
    }
    if (decision->beside_job)
        text_add(&line, "; this login is beside the job, as %s", decision->beside_job);
    if (holdings_name(&login->pool, &login->holdings, &decision->others, &others) >= 0 && others.n)
        text_add(&line, " (%s; you also have %s: gres shell -j %s, or gres use %s for next time)",
                 decision->why, or_else(strv_join(&login->pool, &others, ", "), "?"), others.at[0],
                 others.at[0]);

    error_set(&message, "gres: %s", or_else(text_get(&line), "?"));
    (void)pam_info(login->pam, "%s", message.text);
}
