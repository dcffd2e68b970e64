/* The module's place in the PAM files. */
#include "launcher/check/findings.h"
#include "pam_gres/policy/decision.h"

/* These let a user past on purpose. */
static bool is_exemption(const struct pam_step *step)
{
    return pam_line_calls(&step->line, "pam_succeed_if.so") ||
           pam_line_calls(&step->line, "pam_rootok.so");
}

static void check_neighbours(struct findings *findings, const struct pam_stack *stack,
                             const struct pam_step *ours)
{
    EACH (step, stack->at, stack->n) {
        const char *control = step->line.control;
        if (step > ours && pam_line_calls(&step->line, "pam_systemd.so")) {
            finding_add(
                findings, SEVERITY_ERROR, "pam-order", step->place,
                "pam_systemd runs after pam_gres (%s:%u), and moves the login out of its scope",
                ours->place.path, ours->place.line);
            finding_fix(findings, "put the pam_gres lines last, as gres setup does");
        }
        if (step < ours && !step->in_substack && !is_exemption(step) &&
            (strcaseeq(control, "sufficient") || strcasestr(control, "success=done"))) {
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
    struct file file;

    if (!path)
        return;
    if (file_read(findings->pool, path, &file, &error) < 0 ||
        pam_stack_load(findings->pool, in, &file, type, &stack, &error) < 0) {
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
    static const char *const services[] = {"sshd", "login", "cron", "crond", "atd", "systemd-user"};

    EACH (service, services, ARRAY_SIZE(services)) {
        if (service_role(*service) == ROLE_LOGIN)
            check_phase(findings, in, *service, "account", audit);
        check_phase(findings, in, *service, "session", audit);
    }
}
