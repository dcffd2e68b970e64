#include "launcher/inventory/merge.h"

#include <stdlib.h>

#include "launcher/common/grants.h"
#include "launcher/util/fatal_pool.h"

struct gres *gres_list_find(const struct gres_list *list, const char *name, int index)
{
    EACH (gres, list->at, list->n)
        if (gres->index == index && strcaseeq(gres->name, name))
            return gres;
    return NULL;
}

const struct gres *gres_list_with_file(const struct gres_list *list, const char *file)
{
    EACH (gres, list->at, list->n)
        if (!gres_is_shared(gres) && strv_has(&gres->files, file))
            return gres;
    return NULL;
}

const struct gres *gres_list_nth(const struct gres_list *list, const char *name, int position)
{
    EACH (gres, list->at, list->n)
        if (strcaseeq(gres->name, name) && position-- == 0)
            return gres;
    return NULL;
}

static int count_numbered(const struct gres_list *list, const char *name)
{
    for (size_t i = list->n; i-- > 0;)
        if (list->at[i].index != NO_INDEX && strcaseeq(list->at[i].name, name))
            return list->at[i].index + 1;
    return 0;
}

static void add_counted(struct pool *pool, struct gres_list *list, const struct gres *counted)
{
    /* slurmd discards a GPU that has no file. */
    if (streq(counted->name, "gpu") || !counted->count)
        return;
    EACH (gres, list->at, list->n) {
        if (gres->index == NO_INDEX && strcaseeq(gres->name, counted->name) &&
            strcaseeq(gres->type, counted->type)) {
            count_add(&gres->count, counted->count);
            return;
        }
    }

    struct gres *added = PUSH(pool, list->at, list->n);
    *added = *counted;
    added->index = NO_INDEX;
    added->cores = (struct idset){0};
    added->cores_configured = false;
}

/* Other names than these two may repeat a file, as the slots of one device. */
static int check_file_is_new(const struct gres_list *list, const struct gres *gres,
                             struct error *error)
{
    if (gres->n_named != 1 || (!streq(gres->name, "gpu") && !streq(gres->name, "nic")))
        return 0;
    EACH (known, list->at, list->n)
        if (gres_same(known, gres))
            return fail_at(error, gres->place, "%s is already a %s on line %u; name each file once",
                           gres->files.at[0], gres->name, known->place.line);
    return 0;
}

int gres_list_add_record(struct pool *pool, struct gres_list *list,
                         const struct gres_record *record, struct error *error)
{
    const struct strv *files = &record->gres.files;
    size_t per_gres = record->multiple ? files->n : 1;

    if (!files->n)
        add_counted(pool, list, &record->gres);
    for (size_t first = 0; first < files->n; first += per_gres) {
        struct gres gres = record->gres;
        gres.index = count_numbered(list, gres.name);
        gres.count = 1;
        gres.files = (struct strv){0};
        gres.n_named = (unsigned)per_gres;
        for (size_t i = 0; i < per_gres; i++)
            strv_add(pool, &gres.files, files->at[first + i]);
        if (gres.index >= GRES_PER_NAME_LIMIT)
            return fail_at(error, gres.place, "the node has more than the limit of %d %s",
                           GRES_PER_NAME_LIMIT, gres.name);
        int r = check_file_is_new(list, &gres, error);
        if (r < 0)
            return r;
        *PUSH(pool, list->at, list->n) = gres;
    }
    return 0;
}

void gres_list_add_shares(struct pool *pool, struct gres_list *list, struct gres gpu,
                          const char *name, int64_t count)
{
    struct strv files = gpu.files;

    if (!count)
        return;
    gpu.name = name;
    gpu.count = count;
    gpu.links = NULL;
    gpu.files = (struct strv){0};
    EACH_STRING (file, files)
        strv_add(pool, &gpu.files, *file);
    *PUSH(pool, list->at, list->n) = gpu;
}

/* A line's count is divided among its files. Its Cores= serves where the GPU has none. */
static void add_shares_by_file(struct pool *pool, struct gres_list *list,
                               const struct gres_conf *records, struct gres gpu)
{
    EACH (record, records->records, records->n_records) {
        const struct gres *shared = &record->gres;
        if (gpu.n_named != 1 || !strv_has(&shared->files, gpu.files.at[0]))
            continue;
        if (!gpu.cores_configured && shared->cores_configured) {
            gpu.cores = shared->cores;
            gpu.cores_configured = true;
        }
        gres_list_add_shares(pool, list, gpu, shared->name,
                             shared->count / (int64_t)shared->files.n);
        return;
    }
}

static int add_shared(struct pool *pool, struct gres_list *list, const struct gres_conf *records,
                      struct error *error)
{
    int n_gpus = count_numbered(list, "gpu");

    if (!records->n_records)
        return 0;

    const struct gres *first = &records->records[0].gres;
    EACH (record, records->records, records->n_records)
        if (records->n_records > 1 && !record->gres.files.n)
            return fail_at(
                error, record->gres.place,
                "%s has several counts, and one has no File=; "
                "make gres.conf and slurm.conf agree on one count, or give each line a file",
                first->name);
    if (!n_gpus)
        return fail_at(error, first->place, "there is %s but no GPU with a file to share",
                       first->name);

    int64_t left = first->count;
    for (int index = 0; index < n_gpus; index++) {
        const struct gres *gpu = gres_list_find(list, "gpu", index);
        int64_t count = left / (n_gpus - index);
        left -= count;
        if (gpu && first->files.n)
            add_shares_by_file(pool, list, records, *gpu);
        else if (gpu)
            gres_list_add_shares(pool, list, *gpu, first->name, count);
    }
    return 0;
}

static struct gres_conf records_named(struct pool *pool, const struct gres_conf *conf,
                                      const char *name)
{
    struct gres_conf named = {0};

    EACH (record, conf->records, conf->n_records) {
        if (!strcaseeq(record->gres.name, name))
            continue;
        struct gres_record *copy = PUSH(pool, named.records, named.n_records);
        *copy = *record;
        copy->gres.name = name;
    }
    return named;
}

static int check_alike(const struct gres_conf *named, struct error *error)
{
    for (size_t i = 1; i < named->n_records; i++) {
        const struct gres *first = &named->records[0].gres, *gres = &named->records[i].gres;
        const char *key = !first->files.n != !gres->files.n ? "File" : "Type";
        if (!first->files.n != !gres->files.n || !first->type != !gres->type)
            return fail_at(
                error, gres->place,
                "only one of this line and line %u has %s=; give it to every %s line or to none",
                first->place.line, key, gres->name);
        if (!gres->files.n && !gres->type)
            return fail_at(error, gres->place, "%s is already counted on line %u; keep one line",
                           gres->name, first->place.line);
    }
    return 0;
}

int gres_conf_check_alike(struct pool *pool, const struct gres_conf *conf,
                          const struct slurm_conf *slurm, struct error *error)
{
    int r = 0;

    for (size_t i = 0; r >= 0 && i < slurm->gres_types.n; i++) {
        struct gres_conf named = records_named(pool, conf, slurm->gres_types.at[i]);
        r = check_alike(&named, error);
    }
    return r;
}

/* Takes records in order until the count is met: a surplus is cut off, a shortfall has no files. */
static void take_records(struct pool *pool, struct gres_conf *named, const struct want *want,
                         struct gres filler, struct gres_conf *taken)
{
    int64_t left = want->count;

    EACH (record, named->records, named->n_records) {
        if (!left || !record->gres.name ||
            (want->type && !strcaseeq(want->type, record->gres.type)))
            continue;
        struct gres_record *copy = PUSH(pool, taken->records, taken->n_records);
        *copy = *record;
        record->gres.name = NULL; /* used up, surplus and all */
        copy->gres.type = want->type ? copy->gres.type : NULL;
        copy->gres.no_consume = want->no_consume;
        if (copy->gres.count > left && !copy->multiple)
            copy->gres.files.n = (size_t)min_of((int64_t)copy->gres.files.n, left);
        copy->gres.count = min_of(copy->gres.count, left);
        left -= copy->gres.count;
    }
    filler.type = want->type;
    filler.count = left;
    filler.no_consume = want->no_consume;
    if (left)
        PUSH(pool, taken->records, taken->n_records)->gres = filler;
}

/* Of the lines whose Type= is a part of the GPU's, the one with the longest; or NULL. */
static const struct gres *line_for_type(const struct gres_conf *named, const struct gres *gpu)
{
    const struct gres *best = NULL;

    EACH (record, named->records, gpu->type ? named->n_records : 0)
        if (strcasestr(gpu->type, record->gres.type) &&
            (!best || strlen(record->gres.type) > strlen(best->type)))
            best = &record->gres;
    return best;
}

/*
 * From 26.11 on, a line with Type= and no File= gives its count to each GPU of the type. Where the
 * release is not known, the older reading holds if only that adds up to slurm.conf's count.
 */
static bool counts_each_gpu(const struct gres_conf *named, const struct slurm_conf *slurm,
                            const struct gres_list *list)
{
    const struct gres *first = named->n_records ? &named->records[0].gres : NULL;
    int64_t sum = 0;

    if (!slurm || !first || !first->type || first->files.n ||
        !slurm_is_at_least(slurm->release, SLURM_26_11))
        return false;
    EACH (gpu, list->at, list->n) {
        const struct gres *line = streq(gpu->name, "gpu") ? line_for_type(named, gpu) : NULL;
        count_add(&sum, line ? line->count : 0);
    }
    int64_t counted = slurm_conf_count(slurm, first->name);
    return counted &&
           (slurm->release || named->n_records > 1 || sum == counted || first->count != counted);
}

static int add_shares_by_type(struct pool *pool, struct gres_list *list,
                              const struct gres_conf *named, struct error *error)
{
    EACH (record, named->records, named->n_records) {
        const struct gres *gres = &record->gres, *first = line_for_type(named, gres);
        if (first && first != gres)
            return fail_at(error, gres->place,
                           "%s of Type=%.60s is already counted on line %u; keep one line",
                           gres->name, gres->type, first->place.line);
    }
    for (int index = 0, count = count_numbered(list, "gpu"); index < count; index++) {
        const struct gres *gpu = gres_list_find(list, "gpu", index);
        const struct gres *line = gpu ? line_for_type(named, gpu) : NULL;
        if (line)
            gres_list_add_shares(pool, list, *gpu, line->name, line->count);
    }
    return 0;
}

static int add_name(struct pool *pool, const struct gres_conf *conf, const struct slurm_conf *slurm,
                    const char *name, struct gres_list *list, struct error *error)
{
    struct gres_conf named = records_named(pool, conf, name), taken = {0};
    int r = check_alike(&named, error);

    if (r >= 0 && gres_name_is_shared(name) && counts_each_gpu(&named, slurm, list))
        return add_shares_by_type(pool, list, &named, error);
    if (!slurm)
        taken = named;
    for (size_t i = 0; slurm && i < slurm->gres.n; i++)
        if (streq(slurm->gres.at[i].name, name))
            take_records(pool, &named, &slurm->gres.at[i],
                         (struct gres){.name = name, .place = slurm->place}, &taken);

    if (r >= 0 && gres_name_is_shared(name))
        return add_shared(pool, list, &taken, error);
    for (size_t i = 0; r >= 0 && i < taken.n_records; i++)
        r = gres_list_add_record(pool, list, &taken.records[i], error);
    return r;
}

static void add_distinct(struct pool *pool, struct strv *names, const char *name)
{
    EACH_STRING (known, *names)
        if (strcaseeq(*known, name))
            return;
    if (names->n <= WANTS_LIMIT)
        strv_add(pool, names, name);
}

/* GPUs come first: shards need them. */
static struct strv names_to_merge(struct pool *pool, const struct gres_conf *conf,
                                  const struct slurm_conf *slurm)
{
    struct strv names = {0};

    if (!slurm || strv_has(&slurm->gres_types, "gpu"))
        strv_add(pool, &names, "gpu");
    for (size_t i = 0; slurm && i < slurm->gres_types.n; i++)
        add_distinct(pool, &names, slurm->gres_types.at[i]);
    for (size_t i = 0; !slurm && i < conf->n_records; i++)
        add_distinct(pool, &names, conf->records[i].gres.name);
    return names;
}

int gres_merge(struct pool *pool, const struct gres_conf *conf, const struct slurm_conf *slurm,
               struct gres_list *ret, struct error *error)
{
    struct strv names = names_to_merge(pool, conf, slurm);
    int r = 0;

    if (names.n > WANTS_LIMIT)
        return fail(error, E2BIG, "the node has more than the limit of %d GRES names", WANTS_LIMIT);
    for (size_t i = 0; slurm && i < names.n; i++)
        if (gres_name_is_shared(names.at[i]) && !strv_has(&names, "gpu"))
            return fail_at(error, (struct place){.path = slurm->place.path},
                           "GresTypes= has %s but not gpu; add it", names.at[i]);

    *ret = (struct gres_list){0};
    for (size_t i = 0; r >= 0 && i < names.n; i++)
        r = add_name(pool, conf, slurm, names.at[i], ret, error);
    return r;
}

static int compare_gres(const void *left, const void *right)
{
    const struct gres *a = left, *b = right;
    int order = (a->index == NO_INDEX) - (b->index == NO_INDEX);

    if (!order)
        order = strcmp(a->name, b->name);
    if (!order)
        order = a->index - b->index;
    return order ? order : strcmp(or_else(a->type, ""), or_else(b->type, ""));
}

void gres_list_sort(struct gres_list *list)
{
    if (list->n)
        qsort(list->at, list->n, sizeof(list->at[0]), compare_gres);
}
