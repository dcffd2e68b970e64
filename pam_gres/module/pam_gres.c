/* The PAM entry points: who is ignored, what is logged, and which code is returned. */
#include <security/pam_ext.h>
#include <syslog.h>

#include "pam_gres/grant/journal.h"
#include "pam_gres/module/login.h"

#define EXPORT __attribute__((visibility("default")))
#define REFUSAL_LOGGED "pam_gres.refusal_logged"
#define MOST_CHANGES 30 /* of the user's grants during one login */
#define MOST_FAILED_READ_BACKS 4

static const char *text_item(pam_handle_t *pam, int item)
{
    const void *value = NULL;
    return pam_get_item(pam, item, &value) == PAM_SUCCESS ? value : NULL;
}

static void log_outcome(struct login *login, const char *name, const char *reason)
{
    const struct decision *decision = &login->decision;
    const struct subject *subject = &login->subject;
    bool newly = streq(name, "lockout"), refused = newly || streq(name, "refuse");
    struct event event = {
        .name = name,
        .priority = refused ? LOG_NOTICE : LOG_INFO,
        .uid = subject->account.uid,
        .user = subject->account.name,
        .grant = decision->verdict == VERDICT_GRANT ? &decision->grant : NULL,
        .reason = reason,
        .cause = refused ? or_else(login->cause, "confinement") : NULL,
        .service = subject->service,
        .audit = login->audit,
    };
    const char *verb = newly ? "newly refused" : refused ? "refused" : "admitted";
    const char *detail =
        event.grant && !refused ? grant_describe(&login->pool, event.grant, time(NULL)) : reason;
    const char *place = refused                ? ""
                        : decision->beside_job ? "; beside the job, as "
                        : decision->in_job     ? "; in the job"
                                               : "";

    if (journal_event(&login->pool, &event, "%s%s %s (%s%s%s): %s%s%s%s",
                      login->audit ? "would have " : "", verb, event.user, subject->service,
                      *subject->from ? " from " : "", subject->from,
                      streq(name, "exempt") ? "exempt, " : "", or_else(detail, reason), place,
                      refused ? "" : or_else(decision->beside_job, "")) < 0)
        pam_syslog(login->pam, event.priority, "%s uid %u: %s", verb, event.uid, reason);
}

static int refuse(struct login *login, int flags)
{
    const void *logged = NULL;

    /* In audit mode a login that the account phase would have refused goes on to the session. */
    if (!login->audit || pam_get_data(login->pam, REFUSAL_LOGGED, &logged) != PAM_SUCCESS)
        log_outcome(login, "refuse", login->error.text);
    /* A session opens only for a login that the rest of the stack has let in. */
    if (login->audit && login->session && login->role != ROLE_MANAGER)
        log_outcome(login, "lockout", login->error.text);
    if (login->audit) {
        (void)pam_set_data(login->pam, REFUSAL_LOGGED, login->pam, NULL);
        return PAM_IGNORE;
    }
    if (!(flags & PAM_SILENT))
        (void)pam_error(login->pam, "pam_gres: access denied: %s", login->error.text);
    return login->session ? PAM_SESSION_ERR : PAM_PERM_DENIED;
}

/* A grant that comes or goes, anyone's, can also move the limits under their read-back. */
static int confine_until_settled(struct login *login)
{
    int changes = 0, failed = 0, r = login_confine(login);

    login->again = true;
    while ((r == -ESTALE ? ++changes <= MOST_CHANGES
                         : r == -EPERM && ++failed <= MOST_FAILED_READ_BACKS) &&
           (r = login_assess(login)) >= 0)
        r = login_confine(login);
    return r;
}

static int open_session(struct login *login, int flags)
{
    int r = login->audit ? 0 : confine_until_settled(login);
    bool exempt = login->decision.verdict == VERDICT_EXEMPT;
    if (!login->audit && (r < 0 || (!exempt && login_export(login) < 0)))
        return refuse(login, flags);
    /* The user's manager starts for a login, which has its own entry. */
    if (login->role != ROLE_MANAGER)
        log_outcome(login, exempt ? "exempt" : "admit", login->decision.why);
    if (login->audit)
        return PAM_IGNORE;
    if (login->role == ROLE_LOGIN && !exempt && !login->options.quiet && !(flags & PAM_SILENT))
        login_greet(login);
    return PAM_SUCCESS;
}

/* Returns whether the module applies to the user: it leaves system accounts alone. */
static int identify(struct login *login, const char *user, struct account *ret)
{
    login->earlier = login->session ? login_kept(login->pam, user) : NULL;
    if (login->earlier) {
        *ret = login->earlier->subject.account;
        return true;
    }

    int r = account_by_name(&login->pool, user, ret, &login->error);
    return r < 0 ? r : !uid_is_system(ret->uid);
}

static int handle(struct login *login, int flags, int argc, const char **argv)
{
    struct subject *subject = &login->subject;
    struct account account;
    struct error bad_option;

    int options = options_parse(&login->pool, argc, argv, &login->options, &bad_option);
    const char *service = text_item(login->pam, PAM_SERVICE),
               *user = text_item(login->pam, PAM_USER);
    login->role = service_role(service);
    /* Options that do not parse may have named this service. A desktop has only the fence. */
    bool on_seat = login->session && pam_getenv(login->pam, "XDG_SEAT");
    if (login->role == ROLE_NONE && (options < 0 || strv_has(&login->options.services, service)))
        login->role = on_seat ? ROLE_MANAGER : ROLE_LOGIN;
    if (service && login->role == ROLE_NONE)
        return PAM_IGNORE;

    int applies = service && user ? identify(login, user, &account) : -EINVAL;
    if (applies < 0) {
        pam_syslog(login->pam, LOG_NOTICE, "refused: %s", user ? login->error.text : "no user");
        return login->session ? PAM_SESSION_ERR : PAM_USER_UNKNOWN;
    }
    if (!applies)
        return PAM_SUCCESS;

    *subject = subject_at(&account, 0);
    subject->service = service;
    subject->from = or_else(text_item(login->pam, PAM_RHOST), "");
    int r = login_assess(login);
    if (options < 0 && login->decision.verdict != VERDICT_EXEMPT)
        r = refuse_for(login, "configuration", EINVAL, "%s", bad_option.text);
    if (r < 0)
        return refuse(login, flags);
    if (login->session)
        return open_session(login, flags);
    return login->audit ? PAM_IGNORE : PAM_SUCCESS;
}

static int run_phase(pam_handle_t *pam, bool session, int flags, int argc, const char **argv)
{
    struct login login = {.pam = pam, .session = session};
    int code = handle(&login, flags, argc, argv);

    /* The caller forks next, and a bus must not cross a fork. */
    login.bus = sd_bus_close_unref(login.bus);
    if (login.earlier)
        login_forget(pam);
    else if (!session && code == PAM_SUCCESS && login.subject.account.name)
        login_keep(&login);
    pool_free(&login.pool);
    return code;
}

EXPORT int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return run_phase(pamh, false, flags, argc, argv);
}

/* Decides afresh: the account phase may be long past, or have run in another process, or never. */
EXPORT int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    return run_phase(pamh, true, flags, argc, argv);
}

/* A scope outlives its login while tmux or nohup runs in it; gresd clears up after it. */
EXPORT int pam_sm_close_session(pam_handle_t *pamh, int flags, int argc, const char **argv)
{
    (void)pamh, (void)flags, (void)argc, (void)argv;
    return PAM_SUCCESS;
}
