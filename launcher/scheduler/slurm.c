/* Slurm as a source of grants. It uses the clients, never libslurm, to serve every release. */
#include <stdlib.h>

#include "launcher/scheduler/answers.h"
#include "launcher/scheduler/peers.h"
#include "launcher/scheduler/slurm_cgroup.h"
#include "launcher/scheduler/slurm_check.h"
#include "launcher/scheduler/slurm_hook.h"
#include "launcher/scheduler/slurm_parse.h"
#include "launcher/scheduler/slurm_request.h"
#include "pam_gres/confine/cgroup.h"

#define NO_SUCH_JOB "Invalid job id specified"
#define HIGHEST_JOB_ID "67108863"

/*
 * The controller answers for just one job, or for just one user. For any other filter, squeue
 * fetches every job of the cluster. Returns -ESRCH if the controller has no such job.
 */
static int ask_squeue(const struct scheduler_context *context, const char *filter, struct jobs *ret,
                      struct error *error)
{
    struct outcome outcome;
    int r = program_run(context->pool, &context->tools,
                        ARGV("squeue", "--local", "--noheader", "--all", "--states=all", filter,
                             "--Format", (SQUEUE_COLUMNS)),
                        &outcome, error);

    if (r >= 0 && (outcome.status || strstr(outcome.errors, "Invalid user")))
        r = program_fail(context->pool, "squeue", &outcome, error);
    else if (r >= 0)
        return answer_slurm_jobs(
            context->pool,
            (struct answer){.text = outcome.output, .node = context->inventory->node}, ret, error);
    else
        outcome.errors = "";
    if (strstr(outcome.errors, NO_SUCH_JOB))
        return -ESRCH;
    if (!process_alive(context->slurmd->process))
        error_wrap(error, "slurmd does not run here");
    return r;
}

static int ask_job(const struct scheduler_context *context, const char *id, struct job *ret,
                   struct error *error)
{
    struct jobs jobs = {0};
    int r = ask_squeue(context, pool_printf(context->pool, "--jobs=%s", id), &jobs, error);

    if (r == -ESRCH) {
        *ret = (struct job){.id = id, .state = JOB_FORGOTTEN};
        return 0;
    }
    if (r < 0)
        return r;
    const struct job *job = jobs_find(&jobs, id);
    if (!job)
        return fail(error, ENODATA, "squeue said nothing of job %s", id);
    *ret = *job;
    return 0;
}

static int describe_job(const struct scheduler_context *context, const char *id, struct job *ret,
                        struct error *error)
{
    struct answer answer = {.id = id};
    int r = program_output(context->pool, &context->tools,
                           ARGV("scontrol", "--local", "show", "job", id), &answer.text, error);

    if (r == -ETIMEDOUT || (r >= 0 && answer_slurm_request(context->pool, answer, ret)))
        return r;
    return ask_job(context, id, ret, error);
}

static int ask_drains(const struct scheduler_context *context, const char **ret,
                      struct error *error)
{
    if (context->inventory->slurm.release < SLURM_26_11)
        return -EOPNOTSUPP;
    const char *output;
    int r = program_output(context->pool, &context->tools,
                           ARGV("scontrol", "--local", "show", "node", context->inventory->node),
                           &output, error);

    if (r < 0)
        return r;
    const char *line = or_else(strstr(output, " DrainedTRES="), "");
    *ret = pool_strndup(context->pool, line, strcspn(line, "\n"));
    return 0;
}

static const char *drain_command(struct pool *pool, const struct inventory *inventory,
                                 const char *name, int index)
{
    if (inventory->slurm.release < SLURM_26_11)
        return pool_printf(pool, "scontrol update NodeName=%s State=DRAIN Reason=TEXT",
                           inventory->node);
    return pool_printf(pool,
                       "scontrol update TresName=gres/%s NodeName=%s Index=%d Action=Drain "
                       "Reason=TEXT",
                       gres_name_is_shared(name) ? "gpu" : name, inventory->node, index);
}

/* By name, as squeue tries a number as a name first. root's uid of 0 means "all" to it. */
static int ask_user(const struct scheduler_context *context, const char *user, struct jobs *ret,
                    struct error *error)
{
    *ret = (struct jobs){0};
    if (streq(user, "root") || strchr(user, ','))
        return 0;
    return ask_squeue(context, pool_printf(context->pool, "--user=%s", user), ret, error);
}

static int try_questions(const struct scheduler_context *context, struct error *error)
{
    struct outcome outcome;
    int r = ask_job(context, HIGHEST_JOB_ID, &(struct job){0}, error);

    if (r >= 0)
        r = program_run(context->pool, &context->tools,
                        ARGV("scontrol", "--local", "show", "job", HIGHEST_JOB_ID), &outcome,
                        error);
    if (r >= 0 && outcome.status && !strstr(outcome.errors, NO_SUCH_JOB))
        return program_fail(context->pool, "scontrol", &outcome, error);
    return r;
}

static struct strv local_jobs(const struct scheduler_context *context)
{
    struct slurm_cgroups cgroups = slurm_cgroups_list(context->pool, "", context->inventory->node);
    struct strv ids = {0};

    EACH (cgroup, cgroups.at, cgroups.n)
        strv_add(context->pool, &ids, cgroup->job);
    return ids;
}

/* slurmd revokes the credentials of each job that it is told to end, and saves that it has. */
static uint32_t activity_stamp(const struct scheduler_context *context)
{
    const char *spool = context->inventory->slurm_spool;
    struct stat status;

    if (!spool || !process_alive(context->slurmd->process) ||
        stat(pool_printf(context->pool, "%s/cred_state", spool), &status) < 0)
        return 0;
    return file_stamp(&status);
}

static const char *job_cgroup(const struct scheduler_context *context, const char *id)
{
    struct slurm_cgroups cgroups = slurm_cgroups_list(context->pool, "", context->inventory->node);

    EACH (cgroup, cgroups.at, cgroups.n)
        if (streq(cgroup->job, id))
            return cgroup->path;
    return NULL;
}

static int ask_scontrol(const struct scheduler_context *context, const struct job *job,
                        struct slurm_share *share, struct error *error)
{
    struct pool *pool = context->pool;
    struct answer answer = {.is_json = true, .id = job->id, .node = context->inventory->node};
    /* A whole array or heterogeneous job has the id of one member, which only its name picks. */
    const char *part = job->name ? after_prefix(job->name, job->id) : NULL;
    const char *word = part && (*part == '_' || *part == '+') ? job->name : job->id;

    if (word[strspn(word, "0123456789_+")])
        return fail(error, EINVAL, "squeue calls job %s '%.40s'", job->id, word);
    int r = program_output(pool, &context->tools,
                           ARGV("scontrol", "--local", "--json", "show", "job", word), &answer.text,
                           error);
    if (r == -ETIMEDOUT || (r >= 0 && answer_slurm_share(pool, answer, share, error) >= 0))
        return r;
    answer.is_json = false;
    r = program_output(pool, &context->tools,
                       ARGV("scontrol", "--local", "-d", "show", "job", word), &answer.text, error);
    return r < 0 ? r : answer_slurm_share(pool, answer, share, error);
}

/* Of Slurm's listings only the JSON has the state that COMPLETING hides. */
static const char *ask_cause(const struct scheduler_context *context, const char *id)
{
    struct pool *pool = context->pool;
    const char *cgroup = job_cgroup(context, id);
    bool script_runs =
        cgroup && access(pool_printf(pool, CGROUP_ROOT "%s/step_batch", cgroup), F_OK) == 0;
    struct answer answer = {.is_json = true, .id = id, .script_runs = script_runs};
    struct error ignored;

    int r = program_output(pool, &context->tools,
                           ARGV("scontrol", "--local", "--json", "show", "job", id), &answer.text,
                           &ignored);
    if (r >= 0)
        r = answer_slurm_is_cancelled(pool, answer);
    answer.is_json = false;
    if (r < 0 && r != -ETIMEDOUT &&
        program_output(pool, &context->tools, ARGV("scontrol", "--local", "show", "job", id),
                       &answer.text, &ignored) >= 0)
        r = answer_slurm_is_cancelled(pool, answer);
    return r > 0 ? JOB_CANCELLED : NULL;
}

static const char *freezer(const struct scheduler_context *context, const char *id)
{
    const char *cgroup = job_cgroup(context, id);
    return cgroup ? slurm_freezer(context->pool, "", cgroup) : NULL;
}

/*
 * Slurm's own cgroup is exact where Slurm constrains the job; an empty value means it does not.
 * Returns whether Slurm has set it up.
 */
static bool read_job_cgroup(const struct scheduler_context *context, struct grant *grant)
{
    const char *cgroup = job_cgroup(context, grant->id);
    struct error ignored;

    grant->freezer = cgroup ? slurm_freezer(context->pool, "", cgroup) : NULL;
    if (!cgroup || !slurm_step_with_task(context->pool, "", cgroup))
        return false;
    (void)idset_parse(or_else(file_value(context->pool, CGROUP_ROOT "%s/cpuset.cpus", cgroup), ""),
                      &grant->cpus, &ignored);
    grant->memory = cgroup_memory_limit(context->pool, cgroup);
    return true;
}

static int take_share(const struct scheduler_context *context, const struct job *job,
                      struct grant *grant, struct error *error)
{
    struct slurm_share share;
    struct grant taken = {0};

    int r = ask_scontrol(context, job, &share, error);
    if (r >= 0)
        r = slurm_take_gres(context->pool, context->inventory, share.gres, &taken, error);
    if (r < 0)
        return r;
    /* A job that is over keeps its CPUs in the listing, and loses its GRES. */
    if (grant->n_gres && !taken.n_gres)
        return fail(error, ENODATA, "scontrol no longer shows the GRES that the prolog named");
    if (idset_empty(&grant->cpus))
        grant->cpus = slurm_share_cpus(context->inventory, &share);
    if (idset_empty(&grant->cpus))
        return fail(error, ENODEV, "Slurm gave CPUs that this node does not have; run gres check");
    grant->gres = taken.gres;
    grant->n_gres = taken.n_gres;
    grant->memory = grant->memory ? grant->memory : share.memory;
    return 0;
}

static int complete_grant(const struct scheduler_context *context, const struct job *job,
                          struct grant *grant, struct error *error)
{
    bool reported = grant->partial; /* a prolog has named its GPUs */
    bool requested = reported && job && (job->request || job->exclusive);

    bool set_up = read_job_cgroup(context, grant);
    bool usable = reported && !idset_empty(&grant->cpus);
    if (job)
        grant->peers = job_peers(context, job->hosts);
    if (requested)
        grant->confirmed = slurm_take_request(context->pool, context->inventory, job, grant);
    else if (reported && !grant->exclusive && slurm_prolog_tells_all(context->inventory))
        grant->confirmed = true;
    if (usable && grant->memory && grant->confirmed) {
        grant->partial = !grant->run; /* it lacks its name and its time limit */
        return 0;
    }
    if (requested && grant->confirmed && !set_up)
        return -EINPROGRESS;

    int r = job ? take_share(context, job, grant, error) : -EAGAIN;
    if (r >= 0)
        grant->partial = false;
    /* The prolog's GPUs and the cgroup's CPUs are part of the truth, and enough to log in with. */
    return usable ? 0 : r;
}

static const char *job_of_cgroup(struct pool *pool, const char *cgroup)
{
    return slurm_job_of_cgroup(pool, "", cgroup);
}

/* The batch script and salloc's shell have the whole job; their step ids start at 0xfffffffa. */
static bool step_gpus(struct idset *ret)
{
    const char *step = getenv("SLURM_STEP_ID");

    (void)idset_parse(or_else(getenv("SLURM_STEP_GPUS"), ""), ret, &(struct error){0});
    return step && *step != '-' && strlen(step) < strlen("4294967290");
}

/* This goes to the other host's slurmd, and not to the controller. It prints "JOB NODE". */
static int job_of_connection(const struct scheduler_context *context, const char *const words[4],
                             const char **ret, struct error *error)
{
    const char *output;
    int r = program_output(context->pool, &context->tools,
                           ARGV("scontrol", "--local", "callerid", words[0], words[1], words[2],
                                words[3], strchr(words[0], ':') ? "6" : "4"),
                           &output, error);

    if (r >= 0)
        *ret = pool_strndup(context->pool, output, strspn(output, "0123456789"));
    return r;
}

/* A unit may be there before the shared directory with its program is mounted. */
static bool is_installed(struct pool *pool, const struct toolbox *tools)
{
    return program_find(pool, tools, "slurmd") ||
           access("/etc/systemd/system/multi-user.target.wants/slurmd.service", F_OK) == 0;
}

static void check_hooks(struct findings *findings, const struct scheduler_context *context,
                        enum severity unwired)
{
    if (context->inventory->slurm_conf_path)
        check_slurm_hooks(findings, context->inventory, context->state, unwired);
}

const struct scheduler slurm_scheduler = {
    .is_installed = is_installed,
    .to_extend = "scontrol update JobId=ID TimeLimit=TIME",
    .to_release = "scancel",
    .to_submit = "sbatch",
    .setup_advice =
        "slurm.conf needs these lines, and then scontrol reconfigure. If it has a prolog\n"
        "or an epilog already, call /etc/gres/slurm-hook from that.\n"
        "  Prolog=/etc/gres/slurm-hook\n"
        "  Epilog=/etc/gres/slurm-hook\n"
        "  PrologFlags=Alloc    # unless it has Alloc or Contain already",
    .ask_job = ask_job,
    .ask_user = ask_user,
    .try_questions = try_questions,
    .local_jobs = local_jobs,
    .activity_stamp = activity_stamp,
    .hooks = ARGV("slurm"),
    .hook_phase = slurm_hook_phase,
    .read_hook = slurm_hook_read,
    .check_hooks = check_hooks,
    .describe_job = describe_job,
    .complete = complete_grant,
    .freezer = freezer,
    .cgroup_of_job = job_cgroup,
    .ask_cause = ask_cause,
    .ask_drains = ask_drains,
    .drain_of = scontrol_parse_drain,
    .drain_command = drain_command,
    .job_cgroup_above = slurm_cgroup_above,
    .job_of_cgroup = job_of_cgroup,
    .step_gpus = step_gpus,
    .job_of_connection = job_of_connection,
};
