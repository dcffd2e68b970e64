#include "launcher/show/export.h"

#include <inttypes.h>

static void add_pair(struct text *line, const char *key, const char *value)
{
    const char *quote = value && strpbrk(value, " \t") ? "\"" : "";

    if (!value || !*value)
        return;
    text_separate(line, " ");
    text_add(line, "%s=%s", key, quote);
    for (; *value; value++)
        text_add(line, "%s%c", strchr("#\\", *value) ? "\\" : "", *value);
    text_add(line, "%s", quote);
}

/* Slurm wants the same flags on every gpu line. Without any it sets every vendor's variable. */
static const char *gpu_flags(struct pool *pool, const struct gres_list *list)
{
    static const char *const words[] = {"nvidia_gpu_env", "amd_gpu_env", "intel_gpu_env",
                                        "opencl_env"};
    struct strv flags = {0};
    unsigned env = 0;

    EACH (gres, list->at, list->n)
        env |= strcaseeq(gres->name, "gpu") ? gres->env : 0;
    for (size_t bit = 0; bit < ARRAY_SIZE(words) && env != ENV_ALL; bit++)
        if (env & 1U << bit)
            strv_add(pool, &flags, words[bit]);
    return env ? strv_join(pool, &flags, ",") : "no_gpu_env";
}

/* The hardware may name one NUMA node of a socket, which Slurm 24.11 and later reject. */
static struct idset cores_for_slurm(const struct topology *topology, const struct gres *gres)
{
    return gres->cores_configured ? gres->cores : topology_whole_sockets(topology, &gres->cores);
}

/* A line can give shards to one file only. Those of slices are left to Slurm's even spread. */
static bool is_spread(const struct gres_list *list, const char *name)
{
    EACH (gres, list->at, list->n)
        if (gres_is_shared(gres) && strcaseeq(gres->name, name) && gres->n_named > 1)
            return true;
    return false;
}

static struct text start_line(struct pool *pool, const char *node, const char *name)
{
    struct text line = {.pool = pool};

    add_pair(&line, "NodeName", node);
    add_pair(&line, "Name", name);
    return line;
}

static const char *gres_line(struct pool *pool, const struct inventory *inventory,
                             const struct gres *gres, const char *flags)
{
    struct text line = start_line(pool, inventory->node, gres->name);
    struct strv named = {gres->files.at, gres->n_named};
    struct idset cores = cores_for_slurm(&inventory->topology, gres);
    bool shared = gres_is_shared(gres);

    add_pair(&line, "Type", shared ? NULL : gres->type);
    if (shared || !named.n)
        text_add(&line, " Count=%" PRId64, gres->count);
    add_pair(&line, named.n > 1 ? "MultipleFiles" : "File", strv_join(pool, &named, ","));
    add_pair(&line, "Cores", shared ? NULL : idset_format(pool, &cores));
    add_pair(&line, "Links", gres->links);
    if (!named.n || strcaseeq(gres->name, "gpu"))
        add_pair(&line, "Flags", named.n ? flags : "CountOnly");
    return text_get(&line);
}

struct strv export_gres_conf(struct pool *pool, const struct inventory *inventory)
{
    const char *flags = gpu_flags(pool, &inventory->gres);
    struct wants totals = inventory_totals(pool, inventory);
    struct strv lines = {0}, names = {0};

    if (!totals.n) {
        strv_add(pool, &lines, pool_printf(pool, "# %s has no GRES.", inventory->node));
        return lines;
    }
    EACH (total, totals.at, totals.n)
        strv_add(pool, &names, total->name);
    strv_add(pool, &lines, "# In slurm.conf, with the node's other settings:");
    strv_add(pool, &lines, pool_printf(pool, "#   GresTypes=%s", strv_join(pool, &names, ",")));
    strv_add(pool, &lines,
             pool_printf(pool, "#   NodeName=%s Gres=%s", inventory->node,
                         inventory_summary(pool, inventory, /* sockets = */ false)));

    EACH (total, totals.at, totals.n) {
        if (is_spread(&inventory->gres, total->name)) {
            struct text line = start_line(pool, inventory->node, total->name);
            text_add(&line, " Count=%" PRId64, total->count);
            strv_add(pool, &lines, text_get(&line));
            continue;
        }
        EACH (gres, inventory->gres.at, inventory->gres.n)
            if (strcaseeq(gres->name, total->name))
                strv_add(pool, &lines, gres_line(pool, inventory, gres, flags));
    }
    return lines;
}

const char *export_maui(struct pool *pool, const struct inventory *inventory)
{
    struct wants totals = inventory_totals(pool, inventory);
    struct text line = {.pool = pool};

    if (!totals.n)
        return pool_printf(pool, "# %s has no GRES.", inventory->node);
    text_add(&line, "NODECFG[%s]", inventory->node);
    /* Maui reads one name from each GRES=, and writes one too many past the end of its table. */
    const struct want *gpu = totals_find(&totals, "gpu");
    int room = MAUI_NAMES_LIMIT - (gpu != NULL);
    EACH (total, totals.at, totals.n)
        if (total == gpu || room-- > 0)
            text_add(&line, " GRES=%s:%" PRId64, total->name, total->count);
    return text_get(&line);
}
