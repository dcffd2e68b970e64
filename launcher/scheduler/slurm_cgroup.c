#include "launcher/scheduler/slurm_cgroup.h"

#include <glob.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/file.h"
#include "pam_gres/confine/cgroup.h"

#define SCOPE "slurmstepd.scope/"
#define DIGITS "0123456789"
#define SLUID_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_LENGTH 13

/* job_ID, or from Slurm 26.05 on the job's SLUID. */
static size_t job_name_length(const char *name)
{
    const char *id = after_prefix(name, "job_");
    size_t length = strcspn(name, "/");

    if (id)
        return *id && id + strspn(id, DIGITS) == name + length ? length : 0;
    return *name == 's' && length == SLUID_LENGTH + 1 &&
                   strspn(name + 1, SLUID_DIGITS) == SLUID_LENGTH
               ? length
               : 0;
}

const char *slurm_cgroup_above(struct pool *pool, const char *cgroup)
{
    const char *scope = cgroup ? strstr(cgroup, SCOPE) : NULL;

    /* Users name the cgroups below their own managers. */
    if (!scope || after_prefix(cgroup, "/user.slice/user-"))
        return NULL;
    const char *name = scope + strlen(SCOPE);
    size_t length = job_name_length(name);
    return length ? pool_strndup(pool, cgroup, (size_t)(name - cgroup) + length) : NULL;
}

/* Each step's daemon has a cgroup to itself, and calls itself "slurmstepd: [ID.STEP]". */
static const char *job_of_step_daemons(struct pool *pool, const char *root, const char *cgroup)
{
    struct strv steps = names_in(pool, "%s" CGROUP_ROOT "%s", root, cgroup);

    EACH_STRING (step, steps) {
        if (!after_prefix(*step, "step_"))
            continue;
        struct strv pids = split(
            pool,
            file_value(pool, "%s" CGROUP_ROOT "%s/%s/slurm/cgroup.procs", root, cgroup, *step),
            "\n");
        EACH_STRING (pid, pids) {
            const char *title = file_value(pool, "%s/proc/%s/cmdline", root, *pid);
            const char *id = after_prefix(or_else(title, ""), "slurmstepd: [");
            if (id && *id != '.' && id[strspn(id, DIGITS)] == '.')
                return pool_strndup(pool, id, strspn(id, DIGITS));
        }
    }
    return NULL;
}

const char *slurm_job_of_cgroup(struct pool *pool, const char *root, const char *cgroup)
{
    const char *job = slurm_cgroup_above(pool, cgroup);

    if (!job)
        return NULL;
    const char *id = after_prefix(strrchr(job, '/'), "/job_");
    return id ? id : job_of_step_daemons(pool, root, job);
}

struct slurm_cgroups slurm_cgroups_list(struct pool *pool, const char *root, const char *node)
{
    const char *top = pool_printf(pool, "%s" CGROUP_ROOT, root);
    struct slurm_cgroups cgroups = {0};
    CLEANUP(globfree) glob_t found = {0};

    /* CgroupSlice= names the slice. Where a host can have several nodes, the scope names ours. */
    (void)glob(pool_printf(pool, "%s/*/{%s_,}" SCOPE "[js]*/cgroup.events", top, node), GLOB_BRACE,
               NULL, &found);
    EACH (events, found.gl_pathv, found.gl_pathc) {
        const char *path = slurm_cgroup_above(pool, *events + strlen(top));
        if (!path || !strstr(or_else(file_value(pool, "%s", *events), ""), "populated 1"))
            continue;
        const char *job = slurm_job_of_cgroup(pool, root, path);
        if (job)
            *PUSH(pool, cgroups.at, cgroups.n) = (struct slurm_cgroup){job, path};
    }
    return cgroups;
}

const char *slurm_step_with_task(struct pool *pool, const char *root, const char *job)
{
    CLEANUP(globfree) glob_t found = {0};

    /* The batch step outlasts the numbered ones. */
    (void)glob(pool_printf(pool, "%s" CGROUP_ROOT "%s/step_{batch,*}/user/task_*", root, job),
               GLOB_BRACE, NULL, &found);
    const char *task = found.gl_pathc ? found.gl_pathv[0] : NULL;
    return task ? pool_strndup(pool, task, (size_t)(strrchr(task, '/') - task)) : NULL;
}

const char *slurm_freezer(struct pool *pool, const char *root, const char *job)
{
    const char *lasting = pool_printf(pool, "%s" CGROUP_ROOT "%s/step_extern/user", root, job);

    /* From Slurm 25.05 on, that step may have no task before its first login. */
    return access(lasting, F_OK) == 0 ? lasting : slurm_step_with_task(pool, root, job);
}
