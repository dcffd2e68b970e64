#include <glob.h>

#include "launcher/scheduler/hook_scripts.h"
#include "launcher/scheduler/slurm_check.h"
#include "launcher/scheduler/slurm_hook.h"

/* Whether slurmd has reached the hook since any of these files last changed. */
static bool has_run_since(const char *mark, const struct strv *paths)
{
    struct stat ran, file;

    if (stat(mark, &ran) < 0)
        return false;
    EACH_STRING (path, *paths)
        if (stat(*path, &file) == 0 && !file_is_settled(&file, ran.st_ctim))
            return false;
    return true;
}

static bool is_wired(struct findings *findings, const struct strv *patterns)
{
    bool wired = false;

    EACH_STRING (pattern, *patterns) {
        CLEANUP(globfree) glob_t found = {0};
        (void)glob(*pattern, GLOB_NOCHECK, NULL, &found);
        EACH (path, found.gl_pathv, found.gl_pathc) {
            if (!script_calls_hook(findings->pool, *path, "slurm-hook"))
                continue;
            check_script_runs(findings, pool_strdup(findings->pool, *path), false,
                              "the next job drains the node");
            wired = true;
        }
    }
    return wired;
}

static void check_script(struct findings *findings, const struct inventory *inventory,
                         const char *key, const struct strv *scripts, const char *mark,
                         enum severity unwired)
{
    /* Of another machine's scripts, only the names are known. */
    if (unwired == SEVERITY_NOTE ? scripts->n > 0 : is_wired(findings, scripts))
        return;
    /* A script can reach the hook in ways that no reading of it shows. */
    if (scripts->n && has_run_since(mark, scripts) && has_run_since(mark, &inventory->inputs))
        return;
    finding_add(findings, unwired, "hook-unwired", (struct place){inventory->slurm_conf_path, 0},
                "%s= does not run " HOOKS "slurm-hook, so %s", key,
                streq(key, "Prolog") ? "a login has to ask the controller for its job"
                                     : "logins keep a job's GPUs for a while after it ends");
    if (strv_has(scripts, HOOKS "slurm-hook"))
        finding_fix(findings, "that file is gone or changed; put the package's back");
    else if (scripts->n)
        finding_fix(findings, "call " HOOKS "slurm-hook from %s", scripts->at[0]);
    else
        finding_fix(findings, "add %s=" HOOKS "slurm-hook, and run scontrol reconfigure", key);
}

void check_slurm_hooks(struct findings *findings, const struct inventory *inventory,
                       const char *state, enum severity unwired)
{
    enum severity severity = unwired == SEVERITY_NOTE ? SEVERITY_NOTE : SEVERITY_WARNING;
    struct place place = {inventory->slurm_conf_path, 0};

    check_script(findings, inventory, "Prolog", &inventory->slurm.prologs,
                 pool_printf(findings->pool, "%s/" PROLOG_MARK, state), unwired);
    check_script(findings, inventory, "Epilog", &inventory->slurm.epilogs,
                 pool_printf(findings->pool, "%s/" EPILOG_MARK, state), unwired);
    if (!inventory->slurm.prolog_at_allocation) {
        finding_add(findings, severity, "prolog-flags", place,
                    "PrologFlags= lacks Alloc, so the prolog does not report a job until its first "
                    "step here");
        finding_fix(findings, "add Alloc or Contain to PrologFlags=");
    }
    if (!inventory->slurm_confines) {
        finding_add(findings, severity, "constrain-devices", place,
                    "Slurm does not confine its steps (ConstrainDevices=no), so a job can open "
                    "other jobs' GPUs");
        finding_fix(findings,
                    "set ConstrainDevices=yes in cgroup.conf, and have task/cgroup in TaskPlugin=");
    }
}
