#include "launcher/scheduler/torque_check.h"
#include "launcher/scheduler/hook_scripts.h"
#include "launcher/util/fatal_pool.h"

#define STARTER "torque-starter"

/* As pbs_mom reads it; any other word leaves the default, which is true. */
static bool is_false(const char *word)
{
    return strchr("fFnN0", *word) || strcaseeq(word, "off");
}

static void check_config(struct findings *findings, const char *path)
{
    struct pool *pool = findings->pool;
    struct error ignored;
    struct file file = {0};
    struct place sets_variable = {path, 0}, privileged = {0};
    const char *starter = NULL;
    struct lexer lexer;
    struct line line;

    int r = file_read(pool, path, &file, &ignored);
    if (r < 0 && r != -ENOENT)
        return;
    for (r = r < 0 ? r : lexer_start(pool, &file, &lexer, &ignored);
         r >= 0 && lexer_next(&lexer, &line, &ignored) > 0;) {
        struct strv words = split(pool, line.text, " \t");
        const char *key = words.n > 1 ? words.at[0] : NULL;
        if (strcaseeq(key, "$cuda_visible_devices"))
            sets_variable = is_false(words.at[1]) ? NOWHERE : line.place;
        if (strcaseeq(key, "$job_starter_run_privileged"))
            privileged = is_false(words.at[1]) ? NOWHERE : line.place;
        if (strcaseeq(key, "$job_starter"))
            starter = words.at[1];
    }
    if (sets_variable.path) {
        finding_add(findings, SEVERITY_WARNING, "torque-variable", sets_variable,
                    "pbs_mom sets CUDA_VISIBLE_DEVICES to node-wide numbers, which hide the GPUs "
                    "of a confined job that asked with gpus=");
        finding_fix(findings, "write $cuda_visible_devices false, and restart pbs_mom");
    }
    if (!starter || !(streq(starter, HOOKS STARTER) || script_calls_hook(pool, starter, STARTER))) {
        finding_add(findings, SEVERITY_WARNING, "torque-starter", (struct place){path, 0},
                    "tasks that pbs_mom starts, such as pbsdsh's and MPI's, can open every GPU");
        finding_fix(findings, "write $job_starter " HOOKS STARTER ", and restart pbs_mom");
    } else if (privileged.path && streq(starter, HOOKS STARTER)) {
        finding_add(findings, SEVERITY_ERROR, "torque-starter", privileged,
                    "the job starter would run as root, and so refuses every job");
        finding_fix(findings, "take this line out, and restart pbs_mom");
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
        if (script_calls_hook(findings->pool, path, hook)) {
            check_script_runs(findings, path, true, "pbs_mom fails every job");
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
    check_config(findings, pool_printf(findings->pool, "%s/config", mom_priv));
}
