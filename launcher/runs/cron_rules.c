#include "launcher/runs/cron_rules.h"

#include <security/pam_appl.h>

#include "launcher/pamfiles/pam_files.h"

static int stay_silent(int count, const struct pam_message **messages,
                       struct pam_response **responses, void *data)
{
    (void)count, (void)messages, (void)responses, (void)data;
    return PAM_CONV_ERR;
}

static int ask(const char *service, const char *user)
{
    pam_handle_t *pam;
    int code = pam_start(service, user, &(struct pam_conv){stay_silent, NULL}, &pam);

    if (code != PAM_SUCCESS)
        return code;
    code = pam_set_item(pam, PAM_TTY, "cron");
    if (code == PAM_SUCCESS)
        code = pam_acct_mgmt(pam, PAM_SILENT);
    (void)pam_end(pam, code);
    return code;
}

/* These modules would call gresd, move the process, or forget the user's failed logins. */
static bool only_judges(const struct pam_stack *stack)
{
    static const char *const acting[] = {PAM_MODULE, "pam_slurm_adopt.so", "pam_faillock.so"};

    EACH (module, acting, ARRAY_SIZE(acting))
        if (pam_stack_find(stack, *module))
            return false;
    return true;
}

bool cron_rules_say_expired(struct pool *pool, const char *user)
{
    static const char *const services[] = {"cron", "crond"};
    struct pam_stack stack;

    EACH (service, services, ARRAY_SIZE(services))
        if (pam_stack_of_service(pool, &pam_directories, *service, "account", &stack,
                                 &(struct error){0}) >= 0 &&
            stack.n)
            return only_judges(&stack) && ask(*service, user) == PAM_ACCT_EXPIRED;
    return false;
}
