#include "launcher/scheduler/slurm_parse.h"

#include <jansson.h>

#include "launcher/allocate/allocate.h"
#include "launcher/inventory/hostlist.h"
#include "launcher/scheduler/slurm_hook.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define MEMORY_LIMIT_MIB (INT64_MAX >> 20)
/* Slurm cuts lists of numbers off at this length, and not always in the middle of a range. */
#define CUT_LENGTH 127
#define COMPONENTS_LIMIT 128 /* Slurm's own */

enum {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_UID,
    COLUMN_STATE,
    COLUMN_RESTARTS,
    COLUMN_START,
    COLUMN_END,
    COLUMN_HOSTS,
    COLUMN_COMPONENTS,
    COLUMN_PREEMPTED,
    N_COLUMNS
};

/* A state that we do not know counts as running: only proof ends a grant. */
static enum job_state state_of(const char *state)
{
    static const char *const waiting[] = {
        "PENDING",      "REQUEUED",      "REQUEUE_FED", "REQUEUE_HOLD",
        "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING",  NULL};
    static const char *const over[] = {"COMPLETING", "COMPLETED",     "CANCELLED", "FAILED",
                                       "TIMEOUT",    "NODE_FAIL",     "PREEMPTED", "BOOT_FAIL",
                                       "DEADLINE",   "OUT_OF_MEMORY", "REVOKED",   "STAGE_OUT",
                                       NULL};

    if (word_index(waiting, state) >= 0)
        return JOB_PENDING;
    return word_index(over, state) >= 0 ? JOB_OVER : JOB_RUNS_HERE;
}

const char *const slurm_end_causes[] = {JOB_PREEMPTED,   JOB_TIMED_OUT, JOB_OUT_OF_MEMORY,
                                        JOB_NODE_FAILED, JOB_CANCELLED, NULL};

/* While a job's epilog runs its state is COMPLETING, whatever has ended it. */
static const char *cause_of(const char *state, const char *reason, bool preempted)
{
    if (preempted || streq(state, "PREEMPTED") || streq(reason, "Preempted"))
        return JOB_PREEMPTED;
    if (streq(state, "TIMEOUT") || streq(reason, "TimeLimit"))
        return JOB_TIMED_OUT;
    if (streq(state, "OUT_OF_MEMORY") || streq(reason, "OutOfMemory"))
        return JOB_OUT_OF_MEMORY;
    if (streq(state, "NODE_FAIL") || streq(reason, "NodeDown"))
        return JOB_NODE_FAILED;
    return streq(state, "CANCELLED") ? JOB_CANCELLED : NULL;
}

/* Before 26.05.3, squeue prints a uid of 2^31 or more as a negative number. */
static bool parse_uid(const char *text, int64_t *ret)
{
    bool negative = *text == '-';

    if (!parse_number(text + negative, UINT32_MAX, ret))
        return false;
    *ret = negative ? -*ret : *ret;
    return true;
}

/* The column has ids such as 10-12,15, or N/A. */
static int count_components(struct pool *pool, const char *column)
{
    struct strv ids = {0};

    if (!streq(column, "N/A"))
        (void)hostlist_expand(pool, pool_printf(pool, "[%s]", column), COMPONENTS_LIMIT, &ids,
                              &(struct error){0});
    return (int)ids.n;
}

static int parse_job(struct pool *pool, const char *line, const char *node, struct jobs *jobs,
                     struct error *error)
{
    char *rest = pool_strdup(pool, line);
    const char *columns[N_COLUMNS];
    int64_t id, uid, restarts, preempted = 0;

    for (size_t i = 0; i < N_COLUMNS; i++)
        columns[i] = strsep(&rest, "|");
    if (!rest || !strchr(rest, '|') || !parse_number(columns[COLUMN_ID], UINT32_MAX, &id) ||
        !parse_uid(columns[COLUMN_UID], &uid) ||
        !parse_number(columns[COLUMN_RESTARTS], 1 << 30, &restarts))
        return fail(error, EINVAL, "squeue printed a line that we cannot read: %.100s", line);

    struct job job = {
        .id = columns[COLUMN_ID],
        .name = streq(columns[COLUMN_NAME], columns[COLUMN_ID]) ? NULL : columns[COLUMN_NAME],
        .uid = (uid_t)uid,
        .state = state_of(columns[COLUMN_STATE]),
        .run = (int)restarts + 1,
        .components = count_components(pool, columns[COLUMN_COMPONENTS]),
        .hosts = columns[COLUMN_HOSTS]};
    (void)parse_number(columns[COLUMN_START], INT64_MAX, &job.start);
    job.end = slurm_job_end(job.start, columns[COLUMN_END]);
    (void)parse_number(columns[COLUMN_PREEMPTED], INT64_MAX, &preempted);
    job.preempted = job.state == JOB_RUNS_HERE && preempted && preempted >= job.start;
    if (job.state != JOB_RUNS_HERE)
        job.cause = cause_of(columns[COLUMN_STATE], strsep(&rest, "|"), preempted);

    int here = job.state == JOB_RUNS_HERE ? hostlist_contains(pool, job.hosts, node, error) : 1;
    if (!here)
        job.state = JOB_OVER;
    *PUSH(pool, jobs->at, jobs->n) = job;
    return here;
}

int squeue_parse(struct pool *pool, const char *output, const char *node, struct jobs *ret,
                 struct error *error)
{
    struct strv lines = split(pool, output, "\n");
    int r = 0;

    *ret = (struct jobs){0};
    for (size_t i = 0; r >= 0 && i < lines.n; i++)
        r = parse_job(pool, lines.at[i], node, ret, error);
    return r < 0 ? r : 0;
}

/* As in DrainedTRES=gres/gpu(IDX:3)(ecc_errors),gres/gpu:a100(IDX:0-1)(fan),cpu(IDX:0)(why). */
const char *scontrol_parse_drain(struct pool *pool, const char *list, const struct gres *gres)
{
    const char *name = pool_printf(pool, "gres/%s", gres_is_shared(gres) ? "gpu" : gres->name);
    const char *item = list;
    struct idset indexes;

    while ((item = strstr(item, name))) {
        item += strlen(name);
        item += *item == ':' ? strcspn(item, "(") : 0;
        const char *numbers = after_prefix(item, "(IDX:");
        size_t length = numbers ? strcspn(numbers, ")") : 0;
        if (!numbers ||
            idset_parse(pool_strndup(pool, numbers, length), &indexes, &(struct error){0}) < 0 ||
            !idset_has(&indexes, gres->index))
            continue;
        const char *reason = or_else(after_prefix(numbers + length, ")("), "");
        return pool_strndup(pool, reason, strcspn(reason, ")"));
    }
    return NULL;
}

static int read_node_line(const struct strv *words, size_t at, struct slurm_share *share,
                          struct error *error)
{
    const char *cpus = at + 3 < words->n ? after_prefix(words->at[at + 1], "CPU_IDs=") : NULL;
    int64_t mebibytes;

    if (cpus)
        share->gres = or_else(after_prefix(words->at[at + 3], "GRES="),
                              after_prefix(words->at[at + 3], "GRES_IDX="));
    if (!cpus || !share->gres || strlen(cpus) == CUT_LENGTH ||
        idset_parse(cpus, &share->cpu_ids, error) < 0 ||
        !parse_number(after_prefix(words->at[at + 2], "Mem="), MEMORY_LIMIT_MIB, &mebibytes))
        return fail(error, EINVAL, "scontrol's line for this node is cut off");
    share->memory = mebibytes << 20;
    return 0;
}

int scontrol_parse_text(struct pool *pool, const char *output, const char *node,
                        struct slurm_share *ret, struct error *error)
{
    struct strv words = split(pool, output, " \t\r\n");
    size_t matches = 0, at = 0;
    bool elsewhere = false;

    /*
     * A user's text can only add words. The true NodeList= is always there, and if it has the
     * node, so is the true line: the job may have been requeued or shrunk since squeue saw it.
     */
    for (size_t i = 0; i < words.n; i++) {
        const char *hosts = after_prefix(words.at[i], "Nodes=");
        const char *all_hosts = after_prefix(words.at[i], "NodeList=");
        elsewhere |= all_hosts && hostlist_contains(pool, all_hosts, node, error) <= 0;
        if (hosts && hostlist_contains(pool, hosts, node, error) > 0) {
            matches++;
            at = i;
        }
    }
    if (matches > 1)
        return fail(error, EINVAL,
                    "scontrol's text is ambiguous, as the job's name or comment imitates it; "
                    "rename the job");
    if (!matches || elsewhere)
        return fail(error, EINVAL, "scontrol shows no allocation on %s", node);
    *ret = (struct slurm_share){0};
    /* Without a blank after it, the last word may be only the start of one. */
    words.n -= !strchr(" \t\r\n", output[strlen(output) - 1]);
    return read_node_line(&words, at, ret, error);
}

static bool core_is_allocated(const json_t *core)
{
    const json_t *status;
    size_t i;

    json_array_foreach (json_object_get(core, "status"), i, status)
        if (streq(json_string_value(status), "ALLOCATED") ||
            streq(json_string_value(status), "IN_USE"))
            return true;
    return false;
}

/* Every core is listed, so counting them gives Slurm's core numbers. */
static struct idset allocated_cores(const json_t *allocation)
{
    struct idset cores = {0};
    const json_t *socket, *core;
    size_t i, j;
    int number = 0;

    json_array_foreach (json_object_get(allocation, "sockets"), i, socket) {
        json_array_foreach (json_object_get(socket, "cores"), j, core) {
            if (core_is_allocated(core))
                idset_add(&cores, number);
            number++;
        }
    }
    return cores;
}

static bool read_json_job(struct pool *pool, const json_t *job, const char *node,
                          struct slurm_share *share)
{
    const json_t *nodes = json_object_get(
        json_object_get(json_object_get(job, "job_resources"), "nodes"), "allocation");
    const json_t *details = json_object_get(job, "gres_detail"), *allocation;
    size_t position;

    if (!json_is_array(details) ||
        (json_array_size(details) && json_array_size(details) != json_array_size(nodes)))
        return false;
    json_array_foreach (nodes, position, allocation) {
        if (!streq(json_string_value(json_object_get(allocation, "name")), node))
            continue;
        int64_t mebibytes =
            json_integer_value(json_object_get(json_object_get(allocation, "memory"), "allocated"));
        *share = (struct slurm_share){
            .gres = pool_strdup(pool,
                                or_else(json_string_value(json_array_get(details, position)), "")),
            .cores = allocated_cores(allocation),
            .memory = min_of(max_of(mebibytes, 0), MEMORY_LIMIT_MIB) << 20,
        };
        return !idset_empty(&share->cores);
    }
    return false;
}

static const json_t *find_json_job(struct pool *pool, const json_t *document, const char *id)
{
    const json_t *job;
    size_t i;

    json_array_foreach (json_object_get(document, "jobs"), i, job)
        if (streq(pool_printf(pool, "%lld", json_integer_value(json_object_get(job, "job_id"))),
                  id))
            return job;
    return NULL;
}

int scontrol_parse_json(struct pool *pool, const char *output, const char *id, const char *node,
                        struct slurm_share *ret, struct error *error)
{
    json_auto_t *document = json_loads(output, JSON_ALLOW_NUL, NULL);

    if (read_json_job(pool, find_json_job(pool, document, id), node, ret))
        return 0;
    return fail(error, EINVAL, "scontrol's JSON has no allocation on %s in a shape that we know",
                node);
}

int scontrol_json_is_cancelled(struct pool *pool, const char *output, const char *id)
{
    json_auto_t *document = json_loads(output, JSON_ALLOW_NUL, NULL);
    const json_t *states = json_object_get(find_json_job(pool, document, id), "job_state"), *state;
    size_t i;

    json_array_foreach (states, i, state)
        if (streq(json_string_value(state), "CANCELLED"))
            return true;
    return json_is_array(states) ? false : -EINVAL;
}

/* A script that ends by itself leaves either a status of 0 or a reason. */
bool scontrol_text_is_cancelled(struct pool *pool, const char *output, const char *id,
                                bool script_runs)
{
    const char *listing =
        strstr(pool_printf(pool, "\n%s", output), pool_printf(pool, "\nJobId=%s ", id));
    const char *state = listing ? strstr(listing, " JobState=") : NULL;
    const char *status = state ? strstr(state, " ExitCode=") : NULL;

    return status && after_prefix(state, " JobState=COMPLETING Reason=None ") &&
           (script_runs || !after_prefix(status, " ExitCode=0:0"));
}

static int take_index(struct pool *pool, const struct inventory *inventory, const char *name,
                      int index, int64_t count, struct grant *grant, struct error *error)
{
    const struct gres *gres = gres_list_find(&inventory->gres, name, index);

    if (!gres)
        return fail(error, ENODEV,
                    "Slurm gave %s %d, which this node's files do not have; run gres check", name,
                    index);
    grant_take(pool, grant, gres, min_of(count, gres->count));
    return 0;
}

static int take_indexes(struct pool *pool, const struct inventory *inventory,
                        const struct want *want, const char *list, struct grant *grant,
                        struct error *error)
{
    struct idset indexes;

    if (streq(list, "N/A"))
        return fail(error, EINVAL, "Slurm names no device");
    if (strlen(list) == CUT_LENGTH)
        return fail(error, EINVAL, "Slurm's list of %s is cut off", want->name);
    int r = idset_parse(list, &indexes, error);
    if (r < 0)
        return r;
    EACH_ID (index, &indexes)
        if (r >= 0)
            r = take_index(pool, inventory, want->name, index,
                           max_of(want->count / idset_count(&indexes), 1), grant, error);
    return r;
}

/* "0/4,2/4": how many it has of how many, for each GPU in turn, or for each that has some. */
static int take_shares(struct pool *pool, const struct inventory *inventory, const char *name,
                       const char *list, struct grant *grant, struct error *error)
{
    struct strv items = split(pool, list, ",");
    bool skips_gpus = gres_list_nth(&inventory->gres, name, (int)items.n - 1) &&
                      !gres_list_nth(&inventory->gres, name, (int)items.n);
    int64_t count;
    int r = 0;

    EACH_STRING (item, items)
        skips_gpus &= !ends_with(*item, "/0");
    for (int i = 0; r >= 0 && (size_t)i < items.n; i++) {
        const char *cursor = items.at[i];
        if (!scan_number(&cursor, &count) || *cursor != '/')
            return fail(error, EINVAL, "cannot read Slurm's GRES detail '%.60s'", list);
        if (count)
            r = take_index(pool, inventory, name,
                           skips_gpus ? gres_list_nth(&inventory->gres, name, i)->index : i, count,
                           grant, error);
    }
    return r;
}

static int take_item(struct pool *pool, const struct inventory *inventory, const char *head,
                     const char *detail, struct grant *grant, struct error *error)
{
    const char *indexes = after_prefix(detail, "IDX:"), *count = after_prefix(detail, "CNT:");
    struct wants wants = {0};

    /* With CNT the head has no count, so a number at its end is a type. */
    int r = wants_parse(pool, count ? pool_printf(pool, "%s:1", head) : head, &wants, error);
    if (r < 0)
        return r;

    struct want *want = wants.at;
    if (indexes && *indexes)
        return take_indexes(pool, inventory, want, indexes, grant, error);
    if (*detail && !indexes && !count)
        return take_shares(pool, inventory, want->name, detail, grant, error);
    if (count)
        r = parse_count(count, &want->count, error);
    EACH (gres, inventory->gres.at, inventory->gres.n) {
        if (r >= 0 && want->count && gres->index == NO_INDEX &&
            want_matches(&inventory->gres, want, gres)) {
            grant_take(pool, grant, gres, want->count);
            break;
        }
    }
    return r;
}

int slurm_take_gres(struct pool *pool, const struct inventory *inventory, const char *list,
                    struct grant *grant, struct error *error)
{
    int r = 0;

    for (size_t n = 0; r >= 0 && *list && !streq(list, "(null)"); n++) {
        size_t length = strcspn(list, "(,");
        const char *head = pool_strndup(pool, list, length), *detail = "";
        list += length;
        if (*list == '(') {
            length = strcspn(++list, ")");
            detail = pool_strndup(pool, list, length);
            list += length;
            if (*list++ != ')' || n > WANTS_LIMIT)
                return fail(error, EINVAL, "Slurm's GRES list is cut off or too long");
        }
        list += *list == ',';
        r = take_item(pool, inventory, head, detail, grant, error);
    }
    return r;
}

/* Adds the CPU at this position among the set's. */
static void add_nth(const struct idset *from, int position, struct idset *cpus)
{
    EACH_ID (cpu, from)
        if (position-- == 0)
            idset_add(cpus, cpu);
}

struct idset slurm_share_cpus(const struct inventory *inventory, const struct slurm_share *share)
{
    const struct topology *topology = &inventory->topology;
    int threads = (int)max_of(inventory->slurm_threads, 1), position = 0;
    struct idset cores = share->cores, cpus = {0};
    /* Where slurm.conf counts the cores otherwise, its numbers run over the threads in order. */
    bool same_cores = (size_t)inventory->slurm_cores == topology->n_cores;

    EACH_ID (id, &share->cpu_ids)
        idset_add(&cores, id / threads);
    for (int core = 0; (size_t)core < topology->n_cores; core++) {
        const struct idset *own = &topology->cores[core].cpus;
        for (int thread = 0; thread < idset_count(own); thread++, position++)
            if (same_cores ? thread < threads && idset_has(&cores, core)
                           : idset_has(&cores, position / threads))
                add_nth(own, thread, &cpus);
    }
    return cpus;
}
