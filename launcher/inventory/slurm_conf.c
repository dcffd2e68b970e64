#include "launcher/inventory/slurm_conf.h"

#include "launcher/inventory/hostlist.h"
#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"

const char *slurm_conf_find(struct pool *pool, const char *root)
{
    static const char *const directories[] = {"/etc/slurm", "/etc/slurm-llnl", "/usr/local/etc",
                                              "/run/slurm/conf"};

    EACH (directory, directories, ARRAY_SIZE(directories)) {
        const char *path = pool_printf(pool, "%s%s/slurm.conf", root, *directory);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

/* Lines that do not split are skipped: slurm.conf has many keys that are not our business. */
static struct strv global_values(struct pool *pool, const struct conf *conf, const char *key)
{
    struct strv values = {0};
    struct error ignored;

    EACH (line, conf->lines, conf->n_lines) {
        struct line copy = *line;
        if (strcasestr(line->text, key) && line_split(pool, &copy, &ignored) >= 0 &&
            line_value(&copy, key))
            strv_add(pool, &values, line_value(&copy, key));
    }
    return values;
}

const char *conf_global(struct pool *pool, const struct conf *conf, const char *key)
{
    struct strv values = global_values(pool, conf, key);
    return values.n ? values.at[values.n - 1] : NULL;
}

/* Sets *node to the NodeName at the position that the host has in NodeHostname=. */
static int match_hostname(struct pool *pool, const struct line *line, const char *host,
                          const char **node, struct error *error)
{
    const char *hostnames = line_value(line, "NodeHostname");
    struct strv hosts = {0}, nodes = {0};

    int r = hostnames ? hostlist_contains(pool, hostnames, host, error) : 0;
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

static int match_name(struct pool *pool, const struct line *line, const char *name,
                      const char **node, struct error *error)
{
    int r = hostlist_contains(pool, line_value(line, "NodeName"), name, error);

    if (r > 0)
        *node = name;
    return r;
}

typedef int matcher(struct pool *, const struct line *, const char *, const char **,
                    struct error *);

/* Gathers into `merged` the pairs of the DEFAULT lines before the node's own, and then its own. */
static int find_node_line(struct pool *pool, const struct conf *conf, matcher *match,
                          const char *name, struct slurm_conf *slurm, struct line *merged,
                          struct error *error)
{
    *merged = (struct line){0};
    EACH (unsplit, conf->lines, conf->n_lines) {
        struct line line = *unsplit;
        if (!line_starts_with_key(&line, "NodeName"))
            continue;
        /* A curly quote in a Reason= or a Feature= is no concern of ours. */
        int r = line_split(pool, &line, error);
        if (r < 0 && r != -EILSEQ)
            return r;
        if (strchr(line.pairs[0].value, '='))
            return fail_at(error, line.place,
                           "the value of NodeName= holds another key; quote each value by itself");

        bool is_default = strcaseeq(line_value(&line, "NodeName"), "DEFAULT");
        if (!is_default && match(pool, &line, name, &slurm->node, error) < 0)
            return fail_at(error, line.place, "%s", error->text);
        if (!is_default && !slurm->node)
            continue;
        EACH (pair, line.pairs, line.n_pairs)
            *PUSH(pool, merged->pairs, merged->n_pairs) = *pair;
        merged->place = line.place;
        if (slurm->node)
            break;
    }
    return 0;
}

static int read_number(const struct line *line, const char *key, int *ret, struct error *error)
{
    const char *value = line_value(line, key);
    int64_t number = 0;

    if (value && !parse_number(value, IDSET_SIZE, &number))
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
    return idset_parse(or_else(line_value(line, "CpuSpecList"), ""), &slurm->cpu_spec, error);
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

int slurm_conf_parse(struct pool *pool, const struct conf *conf, const struct strv *names,
                     struct slurm_conf *ret, struct error *error)
{
    matcher *const matchers[] = {match_name, match_hostname};
    struct line line = {0};

    *ret = (struct slurm_conf){
        .gres_types = split(pool, conf_global(pool, conf, "GresTypes"), ","),
        .prologs = global_values(pool, conf, "Prolog"),
        .epilogs = global_values(pool, conf, "Epilog"),
        .prolog_flags = or_else(conf_global(pool, conf, "PrologFlags"), ""),
        .task_plugin = or_else(conf_global(pool, conf, "TaskPlugin"), ""),
    };
    for (size_t i = 0; !ret->node && i < 2 * names->n; i++) {
        int r = find_node_line(pool, conf, matchers[i / names->n], names->at[i % names->n], ret,
                               &line, error);
        if (r < 0)
            return r;
    }
    if (!ret->node)
        return fail(error, ENXIO, "%s: no NodeName= line has %s, so it is no Slurm node",
                    conf->paths.n ? conf->paths.at[0] : "slurm.conf",
                    names->n ? names->at[0] : "this host");

    ret->place = line.place;
    ret->parameters =
        pool_printf(pool, "%s,%s", or_else(conf_global(pool, conf, "SlurmdParameters"), ""),
                    or_else(line_value(&line, "Parameters"), ""));
    if (read_geometry(&line, ret, error) < 0 || read_gres(pool, &line, ret, error) < 0)
        return fail_at(error, line.place, "%s", error->text);
    return 0;
}
