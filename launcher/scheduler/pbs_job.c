#include "launcher/scheduler/pbs_job.h"

#include "launcher/scheduler/peers.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

const char *pbs_resource_of(const char *gres_name)
{
    return strcaseeq(gres_name, "gpu") ? "ngpus" : gres_name;
}

int pbs_parse_json(struct pool *pool, const char *text, json_t **ret, struct error *error)
{
    char *clean = pool_strdup(pool, or_else(after_prefix(text, "\xef\xbb\xbf"), text));
    json_error_t fault;

    /* A user's variables, with any byte or number in them, must not make the job unreadable. */
    for (char *c = clean; *c; c++)
        if ((unsigned char)*c >= 0x7f || (unsigned char)*c < ' ')
            *c = *c > 0 && *c < ' ' ? ' ' : '?';
    *ret = json_loads(clean, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES,
                      &fault);
    return *ret ? 0 : fail(error, EINVAL, "its JSON is malformed: %s", fault.text);
}

static const char *member(struct pool *pool, const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));

    return value ? pool_strdup(pool, value) : NULL;
}

/* pbs_mom runs the launch hook under the job's rlimits, and starts the job if that kills it. */
static const char *find_tight_limit(struct pool *pool, const json_t *resources)
{
    static const struct {
        const char *name, *least;
        int (*parse)(const char *text, int64_t *ret, struct error *error);
    } limits[] = {{"file", "1gb", parse_size},
                  {"pvmem", "256mb", parse_size},
                  {"vmem", "256mb", parse_size},
                  {"pcput", "00:00:30", parse_duration},
                  {"cput", "00:00:30", parse_duration}};
    struct error ignored;

    EACH (limit, limits, ARRAY_SIZE(limits)) {
        const char *text = member(pool, resources, limit->name);
        int64_t value = 0, least = 0;
        /* A bare number is bytes or seconds here, and so is a size in b. */
        const char *rest = text;
        if (text && (!scan_number(&rest, &value) || (*rest && !strcaseeq(rest, "b"))))
            (void)limit->parse(text, &value, &ignored);
        if (text && limit->parse(limit->least, &least, &ignored) >= 0 && value < least)
            return pool_printf(pool, "%s=%.40s; ask for at least %s", limit->name, text,
                               limit->least);
    }
    return NULL;
}

int pbs_parse_job(struct pool *pool, const char *text, const char *id, struct pbs_job *ret,
                  struct error *error)
{
    json_auto_t *root = NULL;

    int r = pbs_parse_json(pool, text, &root, error);
    if (r < 0)
        return fail_within(error, r, "cannot read the description of job %s", id);

    const json_t *job = json_object_get(json_object_get(root, "Jobs"), id);
    *ret = (struct pbs_job){
        .state = member(pool, job, "job_state"),
        .exec_host = member(pool, job, "exec_host"),
        .exec_vnode = member(pool, job, "exec_vnode"),
        .walltime = member(pool, json_object_get(job, "Resource_List"), "walltime"),
        .stime = member(pool, job, "stime"),
        .tight_limit = find_tight_limit(pool, json_object_get(job, "Resource_List"))};
    return ret->state && *ret->state
               ? 0
               : fail(error, EINVAL, "the answer does not describe job %s", id);
}

/* The value on the first line that has the name, and with `ret_count` how many have it. */
static const char *attribute(struct pool *pool, const char *text, const char *name, int *ret_count)
{
    const char *start = pool_printf(pool, "\n    %s = ", name), *first = strstr(text, start);

    for (const char *at = first; ret_count && at; at = strstr(at + 1, start))
        ++*ret_count;
    return first ? pool_strndup(pool, first + strlen(start), strcspn(first + strlen(start), "\n"))
                 : NULL;
}

/* A user's text can add lines, but the state comes before any of it. */
int pbs_parse_listing(struct pool *pool, const char *output, const char *id, struct pbs_job *ret,
                      struct error *error)
{
    struct text joined = {.pool = pool};
    int hosts = 0, vnodes = 0;

    /* A long value goes on after a newline and a tab. */
    for (const char *c = output; *c; c++) {
        if (after_prefix(c, "\n\t"))
            c++;
        else
            text_add_bytes(&joined, c, 1);
    }
    const char *text = text_get(&joined);
    *ret = (struct pbs_job){.state = attribute(pool, text, "job_state", NULL),
                            .exec_host = attribute(pool, text, "exec_host", &hosts),
                            .exec_vnode = attribute(pool, text, "exec_vnode", &vnodes),
                            .walltime = attribute(pool, text, "Resource_List.walltime", NULL),
                            .stime = attribute(pool, text, "stime", NULL)};
    if (hosts > 1 || vnodes > 1) /* then only pbs_mom's own files tell whether it runs here */
        ret->exec_host = ret->exec_vnode = "";
    return after_prefix(text, pool_printf(pool, "Job Id: %s\n", id)) && ret->state && *ret->state
               ? 0
               : fail(error, EINVAL, "the answer does not describe job %s", id);
}

/* Of an item such as node7.example.org:15002/0*2. */
static const char *host_of(struct pool *pool, const char *item)
{
    return pool_strndup(pool, item, strcspn(item, ":/"));
}

const char *pbs_hosts(struct pool *pool, const struct pbs_job *job)
{
    struct strv items = split(pool, job->exec_host, "+"), hosts = {0};

    EACH_STRING (item, items)
        strv_add_new(pool, &hosts, host_of(pool, *item));
    return strv_join(pool, &hosts, ",");
}

struct sums {
    struct wants gres; /* one for each name of the inventory */
    int64_t cpus, memory;
};

static int add_resource(struct pool *pool, const char *pair, struct sums *sums, struct error *error)
{
    const char *name = pool_strndup(pool, pair, strcspn(pair, "="));
    const char *value = or_else(after_prefix(pair + strlen(name), "="), "");
    int64_t *sum = streq(name, "ncpus") ? &sums->cpus : NULL, amount;

    /* A size that does not read, such as 0kb, only leaves the job's logins without that limit. */
    if (streq(name, "mem") && parse_size(value, &amount, error) >= 0)
        count_add(&sums->memory, amount);
    EACH (want, sums->gres.at, sums->gres.n)
        sum = strcaseeq(pbs_resource_of(want->name), name) ? &want->count : sum;
    if (!sum && streq(name, "ngpus") && !streq(value, "0"))
        return fail(error, ENODEV, "the job asks for %.60s, and the node has no GPU", pair);
    if (sum && !parse_number(value, INT32_MAX, &amount))
        return fail(error, ENODEV, "cannot read '%.60s' in the job's exec_vnode", pair);
    if (sum)
        count_add(sum, amount);
    return 0;
}

/*
 * exec_vnode is like (a:ncpus=1)+(b[0]:ncpus=2+b[1]:ngpus=1), and exec_host has the host of each
 * bracket. A vnode can have any name.
 */
int pbs_demand(struct pool *pool, const struct inventory *inventory, const char *node,
               const struct pbs_job *job, struct grant *grant, struct demand *ret,
               struct error *error)
{
    struct strv hosts = split(pool, job->exec_host, "+"), parts = split(pool, job->exec_vnode, "+");
    struct sums sums = {.gres = inventory_totals(pool, inventory)};
    bool is_here = false;
    size_t chunks = 0;

    EACH (want, sums.gres.at, sums.gres.n)
        want->count = 0;
    EACH_STRING (part, parts) {
        struct strv words = split(pool, *part, "():");
        chunks += **part == '(';
        const char *host = chunks && chunks <= hosts.n ? host_of(pool, hosts.at[chunks - 1]) : "";
        if (!words.n ||
            !(is_same_host(host, node) ||
              is_same_host(pool_strndup(pool, words.at[0], strcspn(words.at[0], "[")), node)))
            continue;
        is_here = true;
        for (size_t i = 1; i < words.n; i++) {
            int r = add_resource(pool, words.at[i], &sums, error);
            if (r < 0)
                return r;
        }
    }
    if (!is_here)
        return fail(error, ENXIO,
                    "the job has no chunk on %s; if OpenPBS calls this node otherwise, give that "
                    "name in NodeName=",
                    node);
    *ret = (struct demand){.cpus = (int)min_of(max_of(sums.cpus, 1), IDSET_SIZE),
                           .cpus_may_share = true};
    EACH (want, sums.gres.at, sums.gres.n)
        if (want->count)
            *PUSH(pool, ret->wants.at, ret->wants.n) = *want;
    grant->memory = sums.memory;
    return 0;
}
