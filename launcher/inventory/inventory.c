/* Keeps an inventory in a record, and answers questions about it. */
#include "launcher/inventory/inventory.h"

#include <inttypes.h>

#include "launcher/inventory/discover.h"

static const struct field inventory_fields[] = {
    FIELD("Node", struct inventory, node),
    FIELD("Unowned", struct inventory, unowned),
    FIELD("Inputs", struct inventory, inputs),
    FIELD("Stamp", struct inventory, stamp),
    FIELD("Identity", struct inventory, identity),
    FIELD("Awaits", struct inventory, awaits),
    FIELD("Expires", struct inventory, expires),
    FIELD("SlurmConf", struct inventory, slurm_conf_path),
    FIELD("SlurmThreads", struct inventory, slurm_threads),
    FIELD("SlurmCores", struct inventory, slurm_cores),
    FIELD("ReservedCores", struct inventory, reserved_cores),
    FIELD("SlurmConfines", struct inventory, slurm_confines),
    FIELD("SlurmLimitsMemory", struct inventory, slurm_limits_memory),
    FIELD("SlurmAnnounces", struct inventory, slurm_announces),
    FIELD("SlurmPrivateJobs", struct inventory, slurm.private_jobs),
    FIELD("SlurmLoginsEnterAlone", struct inventory, slurm.logins_enter_alone),
    FIELD("SlurmRelease", struct inventory, slurm.release),
    FIELD("SlurmSpool", struct inventory, slurm_spool),
    FIELD("Origin", struct inventory, origin),
};

static const struct field gpu_memory_fields[] = {
    FIELD("File", struct gpu_memory, file),
    FIELD("Node", struct gpu_memory, node),
};

static const struct row_type gpu_memory_row =
    ROW_TYPE("GpuMemory", struct gpu_memory, gpu_memory_fields);
static const struct row_type inventory_row =
    RECORD_TYPE("Inventory", 1, struct inventory, inventory_fields);

uint32_t inventory_stamp(struct pool *pool, const struct strv *inputs)
{
    uint32_t stamp =
        hash_text(discovery_stamp(pool, ""), or_else(file_value(pool, ONLINE_CPUS), ""));
    struct stat status;

    stamp = hash_text(stamp, or_else(file_value(pool, CGROUP_ROOT "/dmem.capacity"), ""));
    EACH_STRING (path, *inputs)
        stamp = hash_text(stamp, pool_printf(pool, "%s %u", *path,
                                             stat(*path, &status) < 0 ? 0 : file_stamp(&status)));
    return stamp;
}

bool inventory_is_unchanged(struct pool *pool, const struct inventory *inventory,
                            const struct drivers *drivers)
{
    return (!inventory->expires || monotonic_usec() < inventory->expires) &&
           inventory->identity == drivers_identity(pool, drivers) &&
           inventory->stamp == inventory_stamp(pool, &inventory->inputs);
}

uint32_t inventory_origin(struct pool *pool, const struct inventory_query *query)
{
    const struct process_id *slurmd = &query->slurmd.process;
    uint32_t name = hash_text(0, or_else(query->own_node, full_hostname(pool)));

    if (!query->slurm)
        return name;
    return hash_text(name,
                     pool_printf(pool, "%s %s %d %" PRId64, or_else(query->tools.slurm_conf, ""),
                                 or_else(query->tools.path, ""), slurmd->pid, slurmd->started));
}

int inventory_save(struct pool *pool, const char *state, const struct inventory *inventory,
                   struct error *error)
{
    struct text body = {.pool = pool};

    row_write(&body, &inventory_row, inventory);
    rows_write(&body, &core_row, inventory->topology.cores, inventory->topology.n_cores);
    rows_write(&body, &gres_row, inventory->gres.at, inventory->gres.n);
    rows_write(&body, &gpu_memory_row, inventory->gpu_memory, inventory->n_gpu_memory);
    return record_save(pool_printf(pool, "%s/inventory", state), &body, error);
}

int inventory_load(struct pool *pool, const char *state, struct inventory *ret, struct error *error)
{
    struct record record;
    int r = record_load(pool, pool_printf(pool, "%s/inventory", state), &record, error);

    if (r >= 0)
        r = record_get(&record, &inventory_row, ret, error);
    if (r >= 0)
        r = record_list(&record, &core_row, &ret->topology.cores, &ret->topology.n_cores, error);
    if (r >= 0)
        r = record_list(&record, &gpu_memory_row, &ret->gpu_memory, &ret->n_gpu_memory, error);
    return r < 0 ? r : record_list(&record, &gres_row, &ret->gres.at, &ret->gres.n, error);
}

int inventory_position(const struct inventory *inventory, const struct gres *held)
{
    int first = -1;

    /* Several GRES can name one file, as slots of a device. Only the index tells those apart. */
    for (size_t i = 0; i < inventory->gres.n; i++) {
        if (!gres_same(&inventory->gres.at[i], held))
            continue;
        if (inventory->gres.at[i].index == held->index)
            return (int)i;
        first = first < 0 ? (int)i : first;
    }
    return first;
}

bool gres_is_used_through(const struct gres *gres, const struct strv *open)
{
    /* Every user of a MIG GPU opens the parent; only the capabilities tell the slices apart. */
    EACH_STRING (file, gres->files)
        if (strv_has(open, *file) &&
            (!gres_is_slice(gres) || after_prefix(*file, "/dev/nvidia-caps/")))
            return true;
    return false;
}

bool gres_overlap(const struct gres *a, const struct gres *b)
{
    return gres_is_used_through(a, &b->files) || gres_is_used_through(b, &a->files);
}

bool inventory_entry_collides(const struct inventory *inventory, const struct gres *entry,
                              const struct gres *held)
{
    if (held->withheld || held->no_consume || !gres_overlap(entry, held))
        return false;

    /* Shards and slots share a device because this very inventory says so. */
    int position = inventory_position(inventory, held);
    return position < 0 || !gres_overlap(entry, &inventory->gres.at[position]);
}

struct kind {
    const struct gres *first;
    int64_t count;
    struct idset cores;
};

struct kinds {
    struct kind *at;
    size_t n;
};

static struct kind *kind_of(struct pool *pool, struct kinds *kinds, const struct gres *gres)
{
    EACH (kind, kinds->at, kinds->n)
        if (streq(kind->first->name, gres->name) &&
            (gres_is_shared(gres) || strcaseeq(kind->first->type, gres->type)))
            return kind;

    struct kind *kind = PUSH(pool, kinds->at, kinds->n);
    kind->first = gres;
    return kind;
}

const char *inventory_summary(struct pool *pool, const struct inventory *inventory, bool sockets)
{
    struct text summary = {.pool = pool};
    struct kinds kinds = {0};

    EACH (gres, inventory->gres.at, inventory->gres.n) {
        struct kind *kind = kind_of(pool, &kinds, gres);
        count_add(&kind->count, gres->count);
        /* Slurm knows only the cores that its own files give. */
        if (gres->cores_configured || !inventory->slurm_conf_path)
            idset_merge(&kind->cores, &gres->cores);
    }
    EACH (kind, kinds.at, kinds.n) {
        const char *type = gres_is_shared(kind->first) ? NULL : kind->first->type;
        struct idset touched = topology_sockets_of(&inventory->topology, &kind->cores);
        text_separate(&summary, ",");
        text_add(&summary, "%s%s%s%s:%" PRId64, kind->first->name, type ? ":" : "",
                 or_else(type, ""), kind->first->no_consume ? ":no_consume" : "", kind->count);
        if (sockets && !idset_empty(&touched))
            text_add(&summary, "(S:%s)", idset_format(pool, &touched));
    }
    return text_get(&summary);
}

struct want *totals_find(const struct wants *totals, const char *name)
{
    EACH (total, totals->at, totals->n)
        if (strcaseeq(total->name, name))
            return total;
    return NULL;
}

struct wants inventory_totals(struct pool *pool, const struct inventory *inventory)
{
    struct wants totals = {0};

    EACH (gres, inventory->gres.at, inventory->gres.n) {
        struct want *total = totals_find(&totals, gres->name);
        total = total ? total : PUSH(pool, totals.at, totals.n);
        total->name = gres->name;
        count_add(&total->count, gres->count);
    }
    return totals;
}
