#include "launcher/cli/check_gpus.h"

#include "launcher/allocate/allocate.h"
#include "launcher/check/gpu_trial.h"
#include "launcher/show/occupancy.h"
#include "launcher/state/outages.h"
#include "launcher/state/usage.h"

#define SCHEDULER_PATIENCE (5 * USEC_PER_SEC)

/* A job that no hook has told us of may have any GPU. */
static const char *unknown_job(struct view *view, const struct all_records *records)
{
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    struct scheduler_context context = view_scheduler_context(view, SCHEDULER_PATIENCE);
    struct strv ids = scheduler->local_jobs ? scheduler->local_jobs(&context) : (struct strv){0};

    EACH_STRING (id, ids)
        if (!all_records_find(records, *id))
            return pool_printf(view->pool, "job %s runs here, and no hook has told of its GPUs",
                               *id);
    return NULL;
}

/* Asked anew for each GPU, as the trials take a while. */
static const char *why_not_free(struct cli *cli, struct view *view, const struct gres *gpu)
{
    const struct outage *outage = &outages_find(view)[gpu - view->inventory.gres.at];
    struct all_records records;
    struct record rows;
    struct reply reply;
    struct usage usage;

    if (outage->kind)
        return pool_printf(cli->pool, "it is %s", outage_names[outage->kind]);
    if (cli_call(cli, "Usage", &(struct call){0}, &reply, &rows) < 0 ||
        usage_read(&rows, &usage, &cli->error) < 0 ||
        all_records_load(&view->store, &records, &cli->error) < 0)
        return pool_strdup(cli->pool, cli->error.text);
    if (usage.silence || reply.notice)
        return or_else(usage.silence, reply.notice);

    EACH_GRANT (grant, &records) {
        struct strv files = {0};
        grant_add_files(cli->pool, grant, &files);
        if (gres_is_used_through(gpu, &files))
            return pool_printf(cli->pool, "%s %s of %s has it", grant_noun(grant),
                               grant_name(grant), grant->user);
    }
    EACH (stray, usage.strays.at, usage.strays.n)
        if (gres_is_used_through(gpu, &stray->files))
            return pool_printf(cli->pool, "process %d (%s) is using it", stray->pid,
                               stray->command);
    return unknown_job(view, &records);
}

/* A lease keeps others off for the trial, and ends with this process at the latest. */
static int take(struct cli *cli, struct view *view, const struct gres *gpu, struct grant *ret)
{
    struct call call = {.kind = GRANT_LOGIN,
                        .immediate = true,
                        .token = monotonic_usec(),
                        .request = {.gres = gpu->name, .note = "gres check --gpus"}};
    struct reply reply;

    *ret = (struct grant){.id = "check", .kind = GRANT_RUN};
    if (!has_leases(view->node.source)) {
        grant_take(cli->pool, ret, gpu, 1);
        return 0;
    }
    idset_add(&call.request.indexes, gpu->index);
    int r = cli_call(cli, "Lease", &call, &reply, NULL);
    return r < 0 ? r : store_load_grant(&view->store, 0, reply.id, ret, &cli->error);
}

static void report(struct findings *findings, const char *subject, const char *fault,
                   const char *success)
{
    if (fault) {
        finding_add(findings, SEVERITY_ERROR, "gpu-trial-failed", NOWHERE, "%s: %s", subject,
                    fault);
        finding_fix(findings, "see \"gres check --gpus fails\" in docs/troubleshooting.md");
    } else {
        finding_add(findings, SEVERITY_NOTE, "gpu-trial-passed", NOWHERE, "%s: %s", subject,
                    success);
    }
}

static void try_gpu(struct cli *cli, struct view *view, const struct gres *gpu,
                    struct findings *findings)
{
    const char *label = gres_label(cli->pool, gpu), *busy = why_not_free(cli, view, gpu);
    struct grant grant;
    struct reply reply;

    if (busy || take(cli, view, gpu, &grant) < 0) {
        finding_add(findings, SEVERITY_WARNING, "gpu-not-tried", NOWHERE, "%s was not tried: %s",
                    label, or_else(busy, cli->error.text));
        finding_fix(findings, "run gres check --gpus again when it is free");
        return;
    }

    /* First by the filter alone: the variables would hide what it lets through. */
    struct gpu_trial trial = gpu_trial_run(view, &grant, false);
    const char *fault = gpu_trial_fault(cli->pool, &trial, gpu);
    if (!fault) {
        trial = gpu_trial_run(view, &grant, true);
        fault = gpu_trial_fault(cli->pool, &trial, gpu);
        fault = fault ? pool_printf(cli->pool, "with a login's variables, %s", fault) : NULL;
    }
    report(findings, label, fault,
           fault ? NULL
                 : pool_printf(cli->pool, "CUDA shows only %s, and makes a context",
                               trial.uuids.at[0]));
    if (has_leases(view->node.source))
        (void)cli_call(cli, "Release", &(struct call){.id = grant.id}, &reply, NULL);
}

static bool is_nvidia_gpu(const struct gres *gres)
{
    return gres_is_whole_gpu(gres) && gres->files.n &&
           after_prefix(gres->files.at[0], "/dev/nvidia");
}

void check_gpus(struct cli *cli, struct findings *findings)
{
    struct view view;
    bool any = false;

    if (cli_load_node(cli, &view) < 0) {
        report(findings, "the GPUs", cli->error.text, NULL);
        return;
    }
    EACH (gres, view.inventory.gres.at, view.inventory.gres.n) {
        any |= is_nvidia_gpu(gres);
        if (is_nvidia_gpu(gres))
            try_gpu(cli, &view, gres, findings);
    }
    if (!any) {
        report(findings, "the GPUs", "the inventory has none of NVIDIA's", NULL);
        return;
    }

    const char *silence = drivers_recall(cli->pool, view.store.directory).silence;
    struct gpu_trial trial = silence ? (struct gpu_trial){silence, .untried = true}
                                     : gpu_trial_run(&view, &(struct grant){.id = "check"}, false);
    report(findings, "without a grant", gpu_trial_fault(cli->pool, &trial, NULL),
           "CUDA shows no device");
}
