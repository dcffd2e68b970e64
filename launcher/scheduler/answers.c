#include "launcher/scheduler/answers.h"

#include "launcher/scheduler/slurm_request.h"
#include "launcher/util/sandbox.h"
#include "pam_gres/base/quantity.h"

#define PARSER "the parser of the scheduler's answer"
#define PARSE_TIME (10 * USEC_PER_SEC)

struct ending {
    bool cancelled;
};

static const char *const job_state_names[] = {"runs-here", "pending", "over", NULL};

static const struct field job_fields[] = {
    FIELD("Id", struct job, id),
    FIELD("Name", struct job, name),
    FIELD("Uid", struct job, uid),
    CHOICE("State", struct job, state, job_state_names),
    FIELD("Run", struct job, run),
    FIELD("Components", struct job, components),
    FIELD("Start", struct job, start),
    FIELD("End", struct job, end),
    FIELD("Hosts", struct job, hosts),
    FIELD("Preempted", struct job, preempted),
    FIELD("Cause", struct job, cause),
    FIELD("Request", struct job, request),
    FIELD("Exclusive", struct job, exclusive),
};

static const struct field share_fields[] = {
    FIELD("Gres", struct slurm_share, gres),
    FIELD("CpuIds", struct slurm_share, cpu_ids),
    FIELD("Cores", struct slurm_share, cores),
    FIELD("Memory", struct slurm_share, memory),
};

static const struct field ending_fields[] = {
    FIELD("Cancelled", struct ending, cancelled),
};

static const struct field pbs_fields[] = {
    FIELD("State", struct pbs_job, state),
    FIELD("ExecHost", struct pbs_job, exec_host),
    FIELD("ExecVnode", struct pbs_job, exec_vnode),
    FIELD("Walltime", struct pbs_job, walltime),
    FIELD("Stime", struct pbs_job, stime),
    FIELD("TightLimit", struct pbs_job, tight_limit),
};

static const struct field torque_fields[] = {
    FIELD("Id", struct torque_job, id),
    FIELD("State", struct torque_job, state),
    FIELD("User", struct torque_job, user),
    FIELD("ExecHost", struct torque_job, exec_host),
    FIELD("ExecGpus", struct torque_job, exec_gpus),
    FIELD("Extensions", struct torque_job, extensions),
    FIELD("Gres", struct torque_job, gres),
    FIELD("Memory", struct torque_job, memory),
    FIELD("Walltime", struct torque_job, walltime),
    FIELD("StartTime", struct torque_job, start_time),
    FIELD("StartCount", struct torque_job, start_count),
};

static const struct row_type job_row = ROW_TYPE("Job", struct job, job_fields);
static const struct row_type share_row = ROW_TYPE("Share", struct slurm_share, share_fields);
static const struct row_type ending_row = ROW_TYPE("Ending", struct ending, ending_fields);
static const struct row_type pbs_row = ROW_TYPE("Job", struct pbs_job, pbs_fields);
static const struct row_type torque_row = ROW_TYPE("Job", struct torque_job, torque_fields);

static int parse_row(struct pool *pool, sandbox_parser *parse, const struct answer *answer,
                     const struct row_type *type, void *ret, struct error *error)
{
    struct record record;
    int r =
        sandbox_parse(pool, PARSER, parse, answer, monotonic_usec() + PARSE_TIME, &record, error);

    return r < 0 ? r : record_get(&record, type, ret, error);
}

static int fail_implausible(struct error *error)
{
    return fail(error, EINVAL, PARSER " returned values that cannot be true");
}

static bool job_is_plausible(const struct job *job)
{
    return parse_number(job->id, UINT32_MAX, &(int64_t){0}) && job->run >= 0 &&
           job->components >= 0 && job->start >= 0 && job->end >= 0 &&
           (!job->cause || word_index(slurm_end_causes, job->cause) >= 0);
}

static int parse_slurm_jobs(struct pool *pool, const void *input, struct text *rows,
                            struct error *error)
{
    const struct answer *answer = input;
    struct jobs jobs;
    int r = squeue_parse(pool, answer->text, answer->node, &jobs, error);

    if (r >= 0)
        rows_write(rows, &job_row, jobs.at, jobs.n);
    return r;
}

int answer_slurm_jobs(struct pool *pool, struct answer answer, struct jobs *ret,
                      struct error *error)
{
    struct jobs jobs = {0};
    struct record record;

    int r = sandbox_parse(pool, PARSER, parse_slurm_jobs, &answer, monotonic_usec() + PARSE_TIME,
                          &record, error);
    if (r >= 0)
        r = record_list(&record, &job_row, &jobs.at, &jobs.n, error);
    if (r < 0)
        return r;
    EACH (job, jobs.at, jobs.n)
        if (!job_is_plausible(job))
            return fail_implausible(error);
    *ret = jobs;
    return 0;
}

static int parse_slurm_request(struct pool *pool, const void *input, struct text *rows,
                               struct error *error)
{
    const struct answer *answer = input;
    struct job job;

    if (!scontrol_parse_request(pool, answer->text, answer->id, &job))
        return fail(error, EINVAL, "scontrol's text does not tell the job's request");
    row_write(rows, &job_row, &job);
    return 0;
}

bool answer_slurm_request(struct pool *pool, struct answer answer, struct job *ret)
{
    /* This answer proves no end. */
    return parse_row(pool, parse_slurm_request, &answer, &job_row, ret, &(struct error){0}) >= 0 &&
           job_is_plausible(ret) && streq(ret->id, answer.id) && ret->state == JOB_RUNS_HERE;
}

static int parse_slurm_share(struct pool *pool, const void *input, struct text *rows,
                             struct error *error)
{
    const struct answer *answer = input;
    struct slurm_share share;
    int r = answer->is_json
                ? scontrol_parse_json(pool, answer->text, answer->id, answer->node, &share, error)
                : scontrol_parse_text(pool, answer->text, answer->node, &share, error);

    if (r >= 0)
        row_write(rows, &share_row, &share);
    return r;
}

int answer_slurm_share(struct pool *pool, struct answer answer, struct slurm_share *ret,
                       struct error *error)
{
    int r = parse_row(pool, parse_slurm_share, &answer, &share_row, ret, error);

    return r >= 0 && (!ret->gres || ret->memory < 0) ? fail_implausible(error) : r;
}

static int parse_slurm_ending(struct pool *pool, const void *input, struct text *rows,
                              struct error *error)
{
    const struct answer *answer = input;
    int r = answer->is_json
                ? scontrol_json_is_cancelled(pool, answer->text, answer->id)
                : scontrol_text_is_cancelled(pool, answer->text, answer->id, answer->script_runs);

    if (r < 0)
        return fail(error, EINVAL, "scontrol's JSON has no list of states");
    row_write(rows, &ending_row, &(struct ending){r > 0});
    return 0;
}

int answer_slurm_is_cancelled(struct pool *pool, struct answer answer)
{
    struct ending ending;
    int r = parse_row(pool, parse_slurm_ending, &answer, &ending_row, &ending, &(struct error){0});

    return r < 0 ? r : ending.cancelled;
}

static int parse_pbs_job(struct pool *pool, const void *input, struct text *rows,
                         struct error *error)
{
    const struct answer *answer = input;
    struct pbs_job job;
    int r = answer->is_json ? pbs_parse_job(pool, answer->text, answer->id, &job, error)
                            : pbs_parse_listing(pool, answer->text, answer->id, &job, error);

    if (r >= 0)
        row_write(rows, &pbs_row, &job);
    return r;
}

int answer_pbs_job(struct pool *pool, struct answer answer, struct pbs_job *ret,
                   struct error *error)
{
    int r = parse_row(pool, parse_pbs_job, &answer, &pbs_row, ret, error);

    return r >= 0 && (!ret->state || !*ret->state) ? fail_implausible(error) : r;
}

static int parse_torque_job(struct pool *pool, const void *input, struct text *rows,
                            struct error *error)
{
    const struct answer *answer = input;
    struct torque_job job;
    int r = torque_parse(pool, answer->text, answer->id, &job, error);

    if (r >= 0)
        row_write(rows, &torque_row, &job);
    return r;
}

int answer_torque_job(struct pool *pool, struct answer answer, struct torque_job *ret,
                      struct error *error)
{
    int r = parse_row(pool, parse_torque_job, &answer, &torque_row, ret, error);

    return r >= 0 && (!ret->state || !streq(ret->id, answer.id)) ? fail_implausible(error) : r;
}
