/* The module's place in the PAM files. */
#include <stdlib.h>

#include "launcher/check/checks.h"
#include "pam_gres/policy/decision.h"

/* These let a user past on purpose. */
static bool is_exemption(const struct pam_step *step)
{
    return pam_line_calls(&step->line, "pam_succeed_if.so") ||
           pam_line_calls(&step->line, "pam_rootok.so");
}

/* Whether its control can end the phase well, or jump, so that `ours` does not run. */
static bool can_skip(const struct pam_step *step, const struct pam_step *ours)
{
    const char *control = step->line.control, *success = strcasestr(control, "success=");

    if (step >= ours || step->in_substack)
        return false;
    if (strcaseeq(control, "sufficient") || strcasestr(control, "success=done"))
        return true;
    return success && strtol(success + strlen("success="), NULL, 10) >= ours - step;
}

static void check_neighbours(struct findings *findings, const struct pam_stack *stack,
                             const struct pam_step *ours)
{
    EACH (step, stack->at, stack->n) {
        if (step > ours && pam_line_calls(&step->line, "pam_systemd.so")) {
            finding_add(
                findings, SEVERITY_ERROR, "pam-order", step->place,
                "pam_systemd runs after pam_gres (%s:%u), and moves the login out of its scope",
                ours->place.path, ours->place.line);
            finding_fix(findings, "put the pam_gres lines last, as gres setup does");
        }
        /* For cron and user managers, gres setup itself sends system accounts past this way. */
        bool is_ours = pam_line_calls(&step->line, "pam_localuser.so") && step > stack->at &&
                       is_exemption(step - 1);
        if (can_skip(step, ours) && !is_exemption(step) && !is_ours) {
            finding_add(findings, SEVERITY_WARNING, "pam-skipped", step->place,
                        "when %s succeeds, the %s phase ends before pam_gres", step->line.module,
                        step->line.type);
            finding_fix(findings,
                        "unless those users are meant to be exempt, move this line after pam_gres");
        }
    }
}

static void check_stack(struct findings *findings, const char *service, const char *path,
                        const char *type, const struct pam_stack *stack)
{
    const struct pam_step *ours = pam_stack_find(stack, PAM_MODULE);
    bool is_session = streq(type, "session");

    if (!ours) {
        finding_add(
            findings, is_session && streq(service, "sshd") ? SEVERITY_ERROR : SEVERITY_WARNING,
            "pam-missing", (struct place){path, 0}, "no %s line calls pam_gres, so %s", type,
            is_session ? pool_printf(findings->pool, "what %s starts may be unconfined", service)
                       : "a refused login is not told why");
        finding_fix(findings, "run gres setup");
        return;
    }
    if (is_session && (strcaseeq(ours->line.control, "optional") ||
                       strcaseeq(ours->line.control, "sufficient"))) {
        finding_add(findings, SEVERITY_ERROR, "pam-control", ours->place,
                    "pam_gres is %s, so a login that it cannot confine gets in",
                    ours->line.control);
        finding_fix(findings, "make it required");
    }
    if (is_session)
        check_neighbours(findings, stack, ours);
}

static void check_phase(struct findings *findings, const struct pam_directories *in,
                        const char *service, const char *type, bool audit)
{
    const char *path = pam_file_find(findings->pool, in, service);
    struct pam_stack stack;
    struct error error;

    if (!path)
        return;
    if (pam_stack_of_service(findings->pool, in, service, type, &stack, &error) < 0) {
        finding_from_text(findings, SEVERITY_ERROR, "pam-unread", error.text, "mend the file");
        return;
    }
    check_stack(findings, service, path, type, &stack);

    const struct pam_step *adopt = pam_stack_find(&stack, "pam_slurm_adopt.so");
    if (adopt && !audit) {
        finding_add(findings, SEVERITY_ERROR, "pam-adopt", adopt->place,
                    "pam_slurm_adopt and pam_gres both move logins");
        finding_fix(findings, "take this line out, or put Mode=audit in the policy");
    }
}

void check_pam(struct findings *findings, const struct pam_directories *in, bool audit)
{
    static const char *const services[] = {"sshd",  "login", "cockpit",     "cron",
                                           "crond", "atd",   "systemd-user"};

    EACH (service, services, ARRAY_SIZE(services)) {
        if (service_role(*service) == ROLE_LOGIN)
            check_phase(findings, in, *service, "account", audit);
        check_phase(findings, in, *service, "session", audit);
    }
}

static bool calls_any(const struct pam_step *step, const char *const *modules)
{
    for (; *modules; modules++)
        if (pam_line_calls(&step->line, *modules))
            return true;
    return false;
}

/* The distributions' own rules only ask whether the account is valid, which we take for granted. */
static bool can_refuse(const struct pam_step *step)
{
    static const char *const usual[] = {PAM_MODULE,
                                        "pam_slurm_adopt.so",
                                        "pam_unix.so",
                                        "pam_permit.so",
                                        "pam_nologin.so",
                                        "pam_sss.so",
                                        "pam_ldap.so",
                                        "pam_krb5.so",
                                        "pam_winbind.so",
                                        "pam_faillock.so",
                                        "pam_sepermit.so",
                                        "pam_systemd_home.so",
                                        NULL};
    const char *control = step->line.control;

    return !calls_any(step, usual) &&
           (strcaseeq(control, "required") || strcaseeq(control, "requisite") ||
            strcasestr(control, "=bad") || strcasestr(control, "=die"));
}

static void report_refusing(struct findings *findings, const struct pam_step *step)
{
    if (pam_line_calls(&step->line, "pam_slurm.so")) {
        finding_add(findings, SEVERITY_WARNING, "pam-refuses", step->place,
                    "pam_slurm refuses all but root who have no job here, exempt admins too");
        finding_fix(findings, "take this line out; pam_gres does its work");
        return;
    }
    finding_add(findings, SEVERITY_WARNING, "pam-refuses", step->place,
                "%s can refuse a login that pam_gres admits, a job's owner or an exempt admin too",
                step->line.module);
    finding_fix(findings, "take this line out if it only went with pam_slurm_adopt; else see that "
                          "it admits everyone who may have a job or lease");
}

static void check_account_rules(struct findings *findings, const struct pam_stack *stack)
{
    static const char *const by_origin[] = {"pam_localuser.so", "pam_usertype.so", NULL};
    const struct pam_step *ours = pam_stack_find(stack, PAM_MODULE);

    EACH (step, stack->at, stack->n) {
        if (can_refuse(step) && !pam_step_is_fallback(stack, step))
            report_refusing(findings, step);
        if (!can_skip(step, ours ? ours : stack->at + stack->n) ||
            pam_line_calls(&step->line, "pam_slurm_adopt.so") ||
            (is_exemption(step) && strpbrk(step->line.control, "123456789")))
            continue;
        finding_add(findings, calls_any(step, by_origin) ? SEVERITY_NOTE : SEVERITY_WARNING,
                    "pam-skipped", step->place,
                    "when %s succeeds, the account phase ends before pam_gres, whose session phase "
                    "still refuses or confines that login",
                    step->line.module);
        finding_fix(findings, "if those users are to be exempt, use gres setup --exempt");
    }
}

void check_pam_rules(struct findings *findings, const struct pam_directories *in)
{
    static const char *const services[] = {"sshd", "login"};
    struct pam_stack stack;
    struct error reported; /* by check_pam() or gres setup */

    EACH (service, services, ARRAY_SIZE(services))
        if (pam_stack_of_service(findings->pool, in, *service, "account", &stack, &reported) >= 0)
            check_account_rules(findings, &stack);
}
