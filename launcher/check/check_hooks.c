/* Whether the scheduler calls our hooks, and is set to work with them. */
#include <glob.h>

#include "launcher/check/findings.h"
#include "launcher/util/memory.h"

#define HOOKS "/etc/gres/"

/* It is the hook, a copy of it, or a site's script that calls it. Unreadable, it may be any. */
static bool calls_hook(struct pool *pool, const char *path, const char *hook)
{
    struct error ignored;
    struct file script;

    int r = file_read(pool, path, &script, &ignored);
    if (r < 0)
        return r == -EACCES;

    struct strv lines = split(pool, script.data, "\n");
    EACH_STRING (line, lines) {
        const char *code = pool_strndup(pool, *line, strcspn(*line, "#"));
        if (strstr(code, hook) || (strcasestr(code, "gres") && strstr(code, " hook ")))
            return true;
    }
    return false;
}

static void check_runs(struct findings *findings, const char *path, bool strict,
                       const char *outcome)
{
    struct stat status;

    if (stat(path, &status) < 0 ||
        ((status.st_mode & S_IXUSR) && !(strict && (status.st_mode & (S_IWGRP | S_IWOTH)))))
        return;
    finding_add(findings, SEVERITY_ERROR, "hook-mode", (struct place){path, 0},
                "the hook has mode %03o, so %s", status.st_mode & 0777, outcome);
    finding_fix(findings, "chmod 755 %s", path);
}

static bool is_wired(struct findings *findings, const struct strv *patterns)
{
    bool wired = false;

    EACH_STRING (pattern, *patterns) {
        CLEANUP(globfree) glob_t found = {0};
        (void)glob(*pattern, GLOB_NOCHECK, NULL, &found);
        EACH (path, found.gl_pathv, found.gl_pathc) {
            if (!calls_hook(findings->pool, *path, "slurm-hook"))
                continue;
            check_runs(findings, pool_strdup(findings->pool, *path), false,
                       "the next job drains the node");
            wired = true;
        }
    }
    return wired;
}

static void check_script(struct findings *findings, const struct inventory *inventory,
                         const char *key, const struct strv *scripts, enum severity unwired)
{
    /* Of another machine's scripts, only the names are known. */
    if (unwired == SEVERITY_NOTE ? scripts->n > 0 : is_wired(findings, scripts))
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
                       enum severity unwired)
{
    static const char *const at_allocation[] = {"Alloc", "Contain", "X11", "RunInJob", NULL};
    enum severity severity = unwired == SEVERITY_NOTE ? SEVERITY_NOTE : SEVERITY_WARNING;
    struct strv flags = split(findings->pool, inventory->slurm.prolog_flags, ",");
    struct place place = {inventory->slurm_conf_path, 0};
    bool early = false;

    check_script(findings, inventory, "Prolog", &inventory->slurm.prologs, unwired);
    check_script(findings, inventory, "Epilog", &inventory->slurm.epilogs, unwired);
    EACH_STRING (flag, flags)
        early |= word_index(at_allocation, *flag) >= 0;
    if (!early) {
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

void check_torque_hooks(struct findings *findings, const char *mom_priv, enum severity unwired)
{
    static const char *const names[] = {"prologue", "epilogue", "prologue.parallel",
                                        "epilogue.parallel"};

    EACH (name, names, ARRAY_SIZE(names)) {
        const char *path = pool_printf(findings->pool, "%s/%s", mom_priv, *name);
        const char *hook = after_prefix(*name, "prologue") ? "torque-prologue" : "torque-epilogue";
        bool parallel = strchr(*name, '.');
        if (calls_hook(findings->pool, path, hook)) {
            check_runs(findings, path, true, "pbs_mom fails every job");
            continue;
        }
        finding_add(findings, parallel ? SEVERITY_WARNING : unwired, "hook-unwired",
                    (struct place){path, 0},
                    "it does not run " HOOKS "%s, so jobs%s are not served", hook,
                    parallel ? " that start on another node" : "");
        if (access(path, F_OK) == 0)
            finding_fix(findings, "call " HOOKS "%s \"$@\" from it, and pass its exit status on",
                        hook);
        else
            finding_fix(findings, "install -m 755 " HOOKS "%s %s", hook, path);
    }
}
