#include "launcher/inventory/slurm_conf.h"

#include <stdlib.h>

#include "launcher/inventory/hostlist.h"
#include "launcher/util/fatal_pool.h"

#define FIRST_WITH_SEVERAL_PROLOGS 2405
#define FIRST_TO_ADOPT_SAFELY 2505
#define FIRST_TO_DEFER_AT_ALLOCATION 2605

/* Sets *node to the NodeName at the position that the host has in NodeHostname=. */
static int match_hostname(struct pool *pool, const struct line *line, const char *host,
                          const char **node, struct error *error)
{
    const char *hostnames = line_value(line, "NodeHostname");
    struct strv hosts = {0}, nodes = {0};

    int r = hostlist_contains(pool, hostnames, host, error);
    if (r <= 0)
        return r;
    r = hostlist_expand(pool, hostnames, HOSTLIST_LIMIT, &hosts, error);
    if (r >= 0)
        r = hostlist_expand(pool, line_value(line, "NodeName"), HOSTLIST_LIMIT, &nodes, error);
    for (size_t i = 0; r >= 0 && i < hosts.n && i < nodes.n && !*node; i++)
        if (streq(hosts.at[i], host))
            *node = nodes.at[i];
    return r;
}

static int match_line(struct pool *pool, const struct line *line, const char *name, bool by_host,
                      const char **node, struct error *error)
{
    if (by_host && line_value(line, "NodeHostname"))
        return match_hostname(pool, line, name, node, error);

    int r = hostlist_contains(pool, line_value(line, "NodeName"), name, error);
    if (r > 0)
        *node = name;
    return r;
}

static int split_node_line(struct pool *pool, struct line *line, struct error *error)
{
    /* A curly quote in a Reason= or a Feature= is no concern of ours. */
    int r = conf_split(pool, line, error);

    if (r < 0 && r != -EILSEQ)
        return r;
    if (!line->n_pairs || !strcaseeq(line->pairs[0].key, "NodeName") ||
        strchr(line->pairs[0].value, '='))
        return fail_at(error, line->place,
                       "the value of NodeName= holds another key; quote each value by itself");
    return 0;
}

static void merge_pairs(struct pool *pool, const struct line *line, struct line *merged)
{
    EACH (pair, line->pairs, line->n_pairs)
        *PUSH(pool, merged->pairs, merged->n_pairs) = *pair;
    merged->place = line->place;
}

/* Gathers into `merged` the pairs of the DEFAULT lines before the node's own, and then its own. */
static int find_node_line(struct pool *pool, const struct conf *conf, const char *name,
                          bool by_host, const char **node, struct line *merged, struct error *error)
{
    *merged = (struct line){0};
    *node = NULL;
    EACH (unsplit, conf->lines, conf->n_lines) {
        struct line line = *unsplit;
        if (!line_starts_with_key(&line, "NodeName"))
            continue;
        int r = split_node_line(pool, &line, error);
        if (r < 0)
            return r;

        bool is_default = strcaseeq(line_value(&line, "NodeName"), "DEFAULT");
        if (!is_default && match_line(pool, &line, name, by_host, node, error) < 0)
            return fail_at(error, line.place, "%s", error->text);
        if (is_default || *node)
            merge_pairs(pool, &line, merged);
        if (*node)
            break;
    }
    return 0;
}

int slurm_conf_find_node(struct pool *pool, const struct conf *conf, const char *name, bool by_host,
                         const char **ret, struct error *error)
{
    struct line unused;
    return find_node_line(pool, conf, name, by_host, ret, &unused, error);
}

/* slurmd -Z counts its hardware unless --conf does, whatever NodeName=DEFAULT says. */
static int add_dynamic_line(struct pool *pool, const struct slurm_conf *slurm, struct line *merged,
                            struct error *error)
{
    static const char *const counts[] = {"CPUs",           "Boards",         "SocketsPerBoard",
                                         "CoresPerSocket", "ThreadsPerCore", NULL};
    struct line line = {.place.path = "slurmd --conf",
                        .text =
                            pool_printf(pool, "NodeName=%s %s", slurm->node, slurm->dynamic_line)};
    bool counted = false;

    int r = split_node_line(pool, &line, error);
    EACH (pair, line.pairs, line.n_pairs)
        counted |= word_index(counts, pair->key) >= 0;
    merge_pairs(pool, &line, merged);
    EACH (pair, merged->pairs, counted ? 0 : merged->n_pairs)
        if (word_index(counts, pair->key) >= 0 || strcaseeq(pair->key, "Sockets") ||
            strcaseeq(pair->key, "Procs"))
            pair->value = "0";
    return r;
}

/* In any base of C's, as Slurm reads it: 0x10 and 020 are 16. */
static int read_number(const struct line *line, const char *key, int *ret, struct error *error)
{
    const char *value = or_else(line_value(line, key), "0");
    char *end;
    unsigned long number = strtoul(value, &end, 0);

    if (*end || *value == '-' || number > IDSET_SIZE)
        return fail(error, EINVAL, "%s=%.40s is not a number up to %d", key, value, IDSET_SIZE);
    *ret = (int)number;
    return 0;
}

static int read_geometry(const struct line *line, struct slurm_conf *slurm, struct error *error)
{
    int boards, per_board;

    if (read_number(line, line_value(line, "CPUs") ? "CPUs" : "Procs", &slurm->cpus, error) < 0 ||
        read_number(line, "Sockets", &slurm->sockets, error) < 0 ||
        read_number(line, "Boards", &boards, error) < 0 ||
        read_number(line, "SocketsPerBoard", &per_board, error) < 0 ||
        read_number(line, "CoresPerSocket", &slurm->cores_per_socket, error) < 0 ||
        read_number(line, "ThreadsPerCore", &slurm->threads, error) < 0 ||
        read_number(line, "CoreSpecCount", &slurm->core_spec_count, error) < 0)
        return -EINVAL;
    if (per_board)
        slurm->sockets = (int)min_of(per_board * max_of(boards, 1), IDSET_SIZE);

    const char *spec = line_value(line, "CpuSpecList");
    if (spec)
        slurm->core_spec_count = 0;
    /* Slurm logs a list that it cannot read, and goes on without it. */
    if (idset_parse(or_else(spec, ""), &slurm->cpu_spec, error) < 0)
        slurm->cpu_spec = (struct idset){0};
    return 0;
}

struct geometry slurm_conf_geometry(const struct slurm_conf *slurm)
{
    struct geometry geometry = {slurm->sockets, (int)max_of(slurm->cores_per_socket, 1),
                                (int)max_of(slurm->threads, 1)};
    int per_socket = geometry.cores_per_socket * geometry.threads;

    if (!geometry.sockets)
        geometry.sockets =
            slurm->cpus && slurm->cpus % per_socket == 0 ? slurm->cpus / per_socket : 1;
    return geometry;
}

int64_t slurm_conf_count(const struct slurm_conf *slurm, const char *name)
{
    int64_t sum = 0;

    EACH (want, slurm->gres.at, slurm->gres.n)
        if (streq(want->name, name))
            sum += min_of(want->count, INT64_MAX - sum);
    return sum;
}

static int add_gres(struct pool *pool, const struct want *want, struct wants *gres,
                    struct error *error)
{
    EACH (known, gres->at, gres->n) {
        if (!streq(known->name, want->name))
            continue;
        if (!known->type != !want->type)
            return fail(error, EINVAL,
                        "Gres= has %s both with and without a type; give each a type", want->name);
        if (streq(known->type, want->type))
            return __builtin_add_overflow(known->count, want->count, &known->count)
                       ? fail(error, ERANGE, "Gres= has too many %s", want->name)
                       : 0;
    }
    *PUSH(pool, gres->at, gres->n) = *want;
    return 0;
}

/* Sites copy the (S:0-1) that scontrol shows, and Slurm skips it. */
static struct strv gres_items(struct pool *pool, const char *list)
{
    struct text bare = {.pool = pool};

    while (list && *list) {
        size_t length = strcspn(list, "(");
        text_add_bytes(&bare, list, length);
        list += length + strcspn(list + length, ")");
        list += *list == ')';
    }
    return split(pool, text_get(&bare), ",");
}

static int read_gres(struct pool *pool, const struct line *line, struct slurm_conf *slurm,
                     struct error *error)
{
    struct strv items = gres_items(pool, line_value(line, "Gres"));
    struct wants distinct = {0};

    if (items.n > WANTS_LIMIT)
        return fail(error, E2BIG, "Gres= has more than the limit of %d items", WANTS_LIMIT);
    EACH_STRING (item, items) {
        const char *name = pool_strndup(pool, *item, strcspn(*item, ":"));
        struct wants parsed = {0};
        int r = wants_parse(pool, *item, &parsed, error);
        /* Slurm does not look at an item whose name is not in GresTypes=. */
        if (r < 0 ? !strv_has(&slurm->gres_types, name) : !streq(parsed.at[0].name, name))
            continue;
        if (r >= 0 && (parsed.at[0].count || parsed.at[0].type))
            r = add_gres(pool, &parsed.at[0], &distinct, error);
        if (r < 0)
            return r;
    }
    /* Only now: even with a count of 0, an item fixes the place of its type. */
    EACH (want, distinct.at, distinct.n)
        if (want->count)
            *PUSH(pool, slurm->gres.at, slurm->gres.n) = *want;
    return 0;
}

/* A name without a directory lies beside slurm.conf. */
static struct strv read_scripts(struct pool *pool, const struct conf *conf, const char *key,
                                int release)
{
    struct strv scripts = conf_values(pool, conf, key);

    if (scripts.n > 1 && !slurm_is_at_least(release, FIRST_WITH_SEVERAL_PROLOGS))
        scripts = (struct strv){&scripts.at[scripts.n - 1], 1};
    EACH_STRING (script, scripts)
        if (**script != '/')
            *script = pool_printf(pool, "%s/%s", conf->directory, *script);
    return scripts;
}

static bool implies_alloc(struct pool *pool, const char *prolog_flags, int release)
{
    static const char *const implying[] = {
        "Alloc", "Contain", "X11", "RunInJob", "NoHold", "ForceRequeueOnFail", NULL};
    struct strv flags = split(pool, prolog_flags, ",");

    EACH_STRING (flag, flags)
        if (word_index(implying, *flag) >= 0 ||
            (strcaseeq(*flag, "DeferBatch") &&
             slurm_is_at_least(release, FIRST_TO_DEFER_AT_ALLOCATION)))
            return true;
    return false;
}

static bool global_has(struct pool *pool, const struct conf *conf, const char *key,
                       const char *word)
{
    return strcasestr(or_else(conf_global(pool, conf, key), ""), word) != NULL;
}

static void read_globals(struct pool *pool, const struct conf *conf, struct slurm_conf *slurm)
{
    slurm->gres_types = split(pool, conf_global(pool, conf, "GresTypes"), ",");
    slurm->prologs = read_scripts(pool, conf, "Prolog", slurm->release);
    slurm->epilogs = read_scripts(pool, conf, "Epilog", slurm->release);
    slurm->prolog_at_allocation =
        implies_alloc(pool, conf_global(pool, conf, "PrologFlags"), slurm->release);
    slurm->has_extern_steps = global_has(pool, conf, "PrologFlags", "Contain") ||
                              global_has(pool, conf, "PrologFlags", "X11") ||
                              global_has(pool, conf, "PrologFlags", "RunInJob");
    slurm->cgroup_tasks = global_has(pool, conf, "TaskPlugin", "cgroup") &&
                          !global_has(pool, conf, "TaskPlugin", "none");
    /* Only the step's daemon can give a login the limits of ulimit_pam_adopt. */
    slurm->logins_enter_alone = !slurm_is_at_least(slurm->release, FIRST_TO_ADOPT_SAFELY) &&
                                global_has(pool, conf, "JobAcctGatherType", "cgroup") &&
                                !global_has(pool, conf, "LaunchParameters", "ulimit_pam_adopt");
    slurm->spec_cores_first = global_has(pool, conf, "SchedulerParameters", "spec_cores_first");
    slurm->silences_globs = global_has(pool, conf, "DebugFlags", "GLOB_SILENCE");
    slurm->private_jobs = global_has(pool, conf, "PrivateData", "job") ||
                          global_has(pool, conf, "PrivateData", "all");
    slurm->pid_file = or_else(conf_global(pool, conf, "SlurmdPidFile"), "/run/slurmd.pid");
    slurm->spool = or_else(conf_global(pool, conf, "SlurmdSpoolDir"), "/var/spool/slurmd");
}

int slurm_conf_parse(struct pool *pool, const struct conf *conf, struct slurm_conf *slurm,
                     struct error *error)
{
    const char *found;
    struct line line;

    read_globals(pool, conf, slurm);
    int r = find_node_line(pool, conf, slurm->node, false, &found, &line, error);
    if (r >= 0 && !found && slurm->dynamic_line)
        r = add_dynamic_line(pool, slurm, &line, error);
    else if (r >= 0 && !found)
        r = fail(error, ENXIO, "%s: no NodeName= line has %s, so it is no Slurm node",
                 conf->paths.n ? conf->paths.at[0] : "slurm.conf", slurm->node);
    if (r < 0)
        return r;

    slurm->dynamic_line = found ? NULL : slurm->dynamic_line;
    slurm->place = line.place;
    slurm->parameters = pool_printf(
        pool, "%s,%s,%s", or_else(conf_global(pool, conf, "SlurmdParameters"), ""),
        or_else(slurm->own_parameters, ""), or_else(line_value(&line, "Parameters"), ""));
    if (read_geometry(&line, slurm, error) < 0 || read_gres(pool, &line, slurm, error) < 0)
        return fail_at(error, line.place, "%s", error->text);
    return 0;
}

static const char *replace_first(struct pool *pool, const char *text, const char *pattern,
                                 const char *value)
{
    const char *at = strstr(text, pattern);

    if (!at)
        return text;
    return pool_printf(pool, "%.*s%s%s", (int)(at - text), text, value, at + strlen(pattern));
}

const char *slurm_expand_path(struct pool *pool, const char *path, const char *node,
                              const char *host)
{
    return replace_first(pool, replace_first(pool, path, "%h", host), "%n", node);
}
