#include "launcher/inventory/merge.h"

#include "launcher/util/memory.h"

struct gres *gres_list_find(const struct gres_list *list, const char *name, int index)
{
    EACH (gres, list->at, list->n)
        if (gres->index == index && strcaseeq(gres->name, name))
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
    if (strcaseeq(counted->name, "gpu") || !counted->count)
        return;
    EACH (gres, list->at, list->n) {
        if (gres->index == NO_INDEX && strcaseeq(gres->name, counted->name) &&
            strcaseeq(gres->type, counted->type)) {
            gres->count += min_of(counted->count, INT64_MAX - gres->count);
            return;
        }
    }

    struct gres *added = PUSH(pool, list->at, list->n);
    *added = *counted;
    added->index = NO_INDEX;
}

static int check_gpu_is_new(const struct gres_list *list, const struct gres *gpu,
                            struct error *error)
{
    EACH (known, list->at, list->n)
        if (strcaseeq(gpu->name, "gpu") && gpu->n_named == 1 && gres_same(known, gpu))
            return fail_at(error, gpu->place, "%s is already a GPU on line %u; name each file once",
                           gpu->files.at[0], known->place.line);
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
        int r = check_gpu_is_new(list, &gres, error);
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

/* What the records give one GPU: a count is divided among a line's files. */
static int64_t shares_by_file(const struct gres_conf *records, const struct gres *gpu)
{
    EACH (record, records->records, records->n_records)
        if (gpu->n_named == 1 && strv_has(&record->gres.files, gpu->files.at[0]))
            return record->gres.count / (int64_t)record->gres.files.n;
    return 0;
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
        if (!gpu)
            continue;
        int64_t count = first->files.n ? shares_by_file(records, gpu) : left / (n_gpus - index);
        left -= first->files.n ? 0 : count;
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

/* Takes records in order until the count is met: a surplus is cut off, a shortfall has no files. */
static void take_records(struct pool *pool, const struct gres_conf *named, const struct want *want,
                         struct gres filler, struct gres_conf *taken)
{
    int64_t left = want->count;

    EACH (record, named->records, named->n_records) {
        if (!left || (want->type && !strcaseeq(want->type, record->gres.type)))
            continue;
        struct gres_record *copy = PUSH(pool, taken->records, taken->n_records);
        *copy = *record;
        copy->gres.type = want->type ? copy->gres.type : NULL;
        copy->gres.no_consume = want->no_consume;
        copy->gres.count = min_of(copy->gres.count, left);
        if (!copy->multiple)
            copy->gres.files.n = (size_t)min_of((int64_t)copy->gres.files.n, left);
        left -= copy->gres.count;
    }
    filler.type = want->type;
    filler.count = left;
    filler.no_consume = want->no_consume;
    if (left)
        PUSH(pool, taken->records, taken->n_records)->gres = filler;
}

static int add_name(struct pool *pool, const struct gres_conf *conf, const struct slurm_conf *slurm,
                    const char *name, struct gres_list *list, struct error *error)
{
    struct gres_conf named = records_named(pool, conf, name), taken = {0};
    int r = check_alike(&named, error);

    if (!slurm)
        taken = named;
    for (size_t i = 0; slurm && i < slurm->gres.n; i++)
        if (strcaseeq(slurm->gres.at[i].name, name))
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
    strv_add(pool, names, strcaseeq(name, "gpu") ? "gpu" : name);
}

int gres_merge(struct pool *pool, const struct gres_conf *conf, const struct slurm_conf *slurm,
               struct gres_list *ret, struct error *error)
{
    struct strv listed = slurm ? slurm->gres_types : (struct strv){0}, names = {0};
    int r = 0;

    for (size_t i = 0; !slurm && i < conf->n_records; i++)
        strv_add(pool, &listed, conf->records[i].gres.name);
    /* GPUs come first: shards need them. Slurm adds them to GresTypes for that, too. */
    EACH_STRING (name, listed)
        if (strcaseeq(*name, "gpu") || gres_name_is_shared(*name))
            add_distinct(pool, &names, "gpu");
    for (size_t i = 0; i < listed.n && names.n <= WANTS_LIMIT; i++)
        add_distinct(pool, &names, listed.at[i]);
    if (names.n > WANTS_LIMIT)
        return fail(error, E2BIG, "the node has more than the limit of %d GRES names", WANTS_LIMIT);

    *ret = (struct gres_list){0};
    for (size_t i = 0; r >= 0 && i < names.n; i++)
        r = add_name(pool, conf, slurm, names.at[i], ret, error);
    return r;
}
