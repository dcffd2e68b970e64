/* OpenPBS as a source of grants. */
#include <inttypes.h>

#include "launcher/scheduler/answers.h"
#include "launcher/scheduler/hook_scripts.h"
#include "launcher/scheduler/pbs_check.h"
#include "launcher/scheduler/pbs_conf.h"
#include "launcher/scheduler/pbs_hook.h"
#include "launcher/scheduler/peers.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"

#define FINISHED_JOB_STATUS 35
#define UNKNOWN_JOB_STATUS 153
#define UNUSED_JOB_ID "9999999"

static bool mom_runs(struct pool *pool)
{
    return daemons_named(pool, ARGV("pbs_mom")).n;
}

/* A host that only submits jobs has the file too. */
static bool is_installed(struct pool *pool, const struct toolbox *tools)
{
    struct pbs_conf conf = pbs_conf_read(pool, PBS_CONF);

    (void)tools;
    return conf.exec && (conf.starts_mom || mom_runs(pool));
}

/* qstat prints the local time, and no zone. */
static int64_t start_of(const struct pbs_job *job)
{
    struct tm start = {.tm_isdst = -1};

    return job->stime && strptime(job->stime, "%a %b %d %T %Y", &start) ? max_of(mktime(&start), 0)
                                                                        : 0;
}

static int ask_job(const struct scheduler_context *context, const char *id, struct job *ret,
                   struct error *error)
{
    struct pool *pool = context->pool;
    struct outcome outcome;
    struct pbs_job job;

    int r = pbs_run(context, ARGV("qstat", "-f", "-F", "json", id), &outcome, error);
    if (r < 0)
        return r;
    *ret = (struct job){.id = id,
                        .state = outcome.status == UNKNOWN_JOB_STATUS ? JOB_FORGOTTEN : JOB_OVER};
    if (outcome.status == UNKNOWN_JOB_STATUS || outcome.status == FINISHED_JOB_STATUS)
        return 0;
    if (outcome.status)
        return program_fail(pool, "qstat", &outcome, error);
    /* qstat prints some of a job's variables, such as .001, in a way that spoils its JSON. */
    r = answer_pbs_job(pool, (struct answer){.text = outcome.output, .is_json = true, .id = id},
                       &job, error);
    if (r < 0 && pbs_run(context, ARGV("qstat", "-f", id), &outcome, &(struct error){0}) >= 0 &&
        !outcome.status &&
        answer_pbs_job(pool, (struct answer){.text = outcome.output, .id = id}, &job,
                       &(struct error){0}) >= 0)
        r = 0;
    /* Queued, held, waiting, finished (X: a subjob) or moved. A suspended job keeps its GPUs. */
    if (r < 0 || strchr("QHWFXM", *job.state))
        return r;
    if (job.exec_vnode &&
        pbs_demand(pool, context->inventory, pbs_node_name(pool, context->inventory), &job,
                   &(struct grant){0}, &(struct demand){0}, error) == -ENXIO) {
        /* qstat names vnodes and no hosts, so this is no proof while pbs_mom has the job. */
        ret->state = JOB_FORGOTTEN;
        return 0;
    }
    ret->state = JOB_RUNS_HERE;
    ret->start = start_of(&job);
    ret->end = walltime_end(ret->start, job.walltime);
    return 0;
}

/* A job's id may come round again, so any answer about this one will do. */
static int try_questions(const struct scheduler_context *context, struct error *error)
{
    return ask_job(context, UNUSED_JOB_ID, &(struct job){0}, error);
}

/* The files of a pbs_mom that is down say nothing: the server may have run its jobs elsewhere. */
static struct strv local_jobs(const struct scheduler_context *context)
{
    struct pool *pool = context->pool;
    struct strv names = names_in(pool, "%s", pbs_mom_priv(pool, "jobs")), ids = {0};

    EACH (name, names.at, names.n && mom_runs(pool) ? names.n : 0)
        if (ends_with(*name, ".JB"))
            strv_add(pool, &ids, pool_strndup(pool, *name, strlen(*name) - strlen(".JB")));
    return ids;
}

static int demand(const struct scheduler_context *context, const struct job_event *event,
                  struct grant *grant, struct demand *ret, struct strv *skipped,
                  struct error *error)
{
    const struct pbs_job *job = event->details;

    (void)skipped; /* a chunk's other resources are OpenPBS's own affair */
    if (inventory_is_blank(context->inventory)) /* a GRES would pass for such a resource */
        return fail(error, EAGAIN, "%s", context->inventory->awaits);
    if (job->tight_limit)
        return fail(error, ENODEV, "the job could not be confined under its limit %s",
                    job->tight_limit);
    grant->run = 1;
    grant->end = walltime_end(grant->start, job->walltime);
    grant->peers = job_peers(context, pbs_hosts(context->pool, job));
    return pbs_demand(context->pool, context->inventory,
                      pbs_node_name(context->pool, context->inventory), job, grant, ret, error);
}

static void check_hooks(struct findings *findings, const struct scheduler_context *context,
                        enum severity unwired)
{
    if (unwired != SEVERITY_NOTE)
        pbs_check_hooks(findings, pbs_mom_priv(context->pool, "hooks"), HOOKS "pbs-hook", unwired);
}

/* The server could not know that a shard and its whole GPU exclude each other. */
static struct strv export_inventory(struct pool *pool, const struct inventory *inventory)
{
    struct wants totals = inventory_totals(pool, inventory);
    struct strv lines = {0};

    strv_add(pool, &lines,
             "# For qmgr. A resource is created once, and named in resources: of sched_config.");
    EACH (total, totals.at, totals.n) {
        const char *resource = pbs_resource_of(total->name);
        if (gres_name_is_shared(total->name))
            continue;
        strv_add(pool, &lines, pool_printf(pool, "create resource %s type=long,flag=nh", resource));
        strv_add(pool, &lines,
                 pool_printf(pool, "set node %s resources_available.%s=%" PRId64,
                             pbs_node_name(pool, inventory), resource, total->count));
    }
    return lines;
}

const struct scheduler pbs_scheduler = {
    .is_installed = is_installed,
    .to_extend = "qalter -l walltime=TIME",
    .to_release = "qdel",
    .to_submit = "qsub",
    .setup_advice =
        "OpenPBS needs the hook. Run these once, as root on the server, with a copy of the file:\n"
        "  qmgr -c 'create hook " PBS_HOOK_NAME "'\n"
        "  qmgr -c 'set hook " PBS_HOOK_NAME " event=\"" PBS_HOOK_EVENTS "\"'\n"
        "  qmgr -c 'set hook " PBS_HOOK_NAME " alarm=" PBS_HOOK_ALARM "'\n"
        "  qmgr -c 'import hook " PBS_HOOK_NAME " application/x-python default " HOOKS "pbs-hook'\n"
        "  qmgr -c 'set server restrict_res_to_release_on_suspend=\"ncpus\"'\n"
        "gres inventory --format=pbs prints the commands for this node's resources.",
    .ask_job = ask_job,
    .try_questions = try_questions,
    .local_jobs = local_jobs,
    .hooks = ARGV("pbs-begin", "pbs-launch", "pbs-attach", "pbs-end", "pbs-ready"),
    .hook_phase = pbs_hook_phase,
    .read_hook = pbs_hook_read,
    .check_hooks = check_hooks,
    .check_server = pbs_check_server,
    .export_inventory = export_inventory,
    .demand = demand,
    .guarded_daemon = "pbs_mom",
};
