/* Where logins go, and what bounds their memory. */
#include "launcher/check/checks.h"

static void check_scope(struct findings *findings, const struct inventory *inventory,
                        struct place place)
{
    const char *cause = NULL, *fix = NULL;

    if (!inventory->slurm_conf_path) {
        cause = "only Slurm's jobs have a step for logins";
        fix = "take the key out";
    } else if (!inventory->slurm.has_extern_steps) {
        cause = "Slurm's jobs have no extern step";
        fix = "add Contain to PrologFlags= in slurm.conf";
    } else if (!inventory->slurm_confines) {
        cause = "Slurm does not confine its steps";
        fix = "set ConstrainDevices=yes in cgroup.conf, and have task/cgroup in TaskPlugin=";
    } else {
        return;
    }
    finding_add(findings, SEVERITY_WARNING, "scope-job", place,
                "Scope=job leaves every login in a scope beside its job, as %s", cause);
    finding_fix(findings, "%s", fix);
}

void check_login_limits(struct findings *findings, const struct inventory *inventory,
                        const struct policy *policy, enum source source)
{
    const struct settings *everyone = &policy->everyone;
    const struct setting *scope = &everyone->of[SET_SCOPE];

    EACH (rule, policy->rules, policy->n_rules)
        if (scope->value != SCOPE_JOB)
            scope = &rule->settings.of[SET_SCOPE];
    if (scope->value == SCOPE_JOB)
        check_scope(findings, inventory, (struct place){policy->path, scope->line});

    if (inventory->slurm_confines && !inventory->slurm_limits_memory) {
        finding_add(findings, SEVERITY_NOTE, "job-memory",
                    (struct place){inventory->slurm_conf_path, 0},
                    "Slurm does not hold jobs to their memory, so when it runs out, logins do not "
                    "go first");
        finding_fix(findings, "set ConstrainRAMSpace=yes in cgroup.conf");
    }
    if (everyone->of[SET_NO_GRANT].value == NO_GRANT_SHARED && !has_leases(source) &&
        !everyone->of[SET_SHARED_MEMORY].value) {
        finding_add(findings, SEVERITY_NOTE, "shared-memory",
                    (struct place){policy->path, everyone->of[SET_NO_GRANT].line},
                    "with NoGrant=shared, nothing bounds the memory of a user's logins together");
        finding_fix(findings, "set SharedMemory=, such as 4G or 10%%");
    }
}
