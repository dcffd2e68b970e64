#include "launcher/inventory/slurmd.h"

#include "launcher/inventory/hostlist.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static const char *value_of(const struct strv *words, const char *prefix)
{
    EACH_STRING (word, *words) {
        const char *value = after_prefix(*word, prefix);
        if (value)
            return streq(value, "(null)") ? NULL : value;
    }
    return NULL;
}

/* Slurm 22.05 prints no flags. */
static unsigned parse_env(const char *flags)
{
    static const char *const words[] = {"ENV_NVML", "ENV_RSMI", "ENV_ONEAPI", "ENV_OPENCL"};
    unsigned env = flags ? 0 : ENV_ALL;

    for (size_t bit = 0; flags && bit < ARRAY_SIZE(words); bit++)
        if (strstr(flags, words[bit]))
            env |= 1U << bit;
    return flags && strstr(flags, "UUID") ? env | ENV_BY_UUID : env;
}

static int parse_line(struct pool *pool, const char *line, struct gres_record *ret,
                      struct error *error)
{
    struct strv words = split(pool, line, " \r");
    struct gres *gres = &ret->gres;
    struct error ignored;

    *gres = (struct gres){
        .name = value_of(&words, "Name="),
        .type = value_of(&words, "Type="),
        .links = value_of(&words, "Links="),
        .env = parse_env(value_of(&words, "Flags=")),
        .place = {.path = "slurmd -G"},
    };
    if (!gres->name || !parse_number(value_of(&words, "Count="), INT64_MAX, &gres->count))
        return fail(error, EINVAL, "a line has no name or count");

    int r = hostlist_expand(pool, or_else(value_of(&words, "File="), ""), GRES_FILES_LIMIT,
                            &gres->files, error);
    /* slurmd repeats Cores= as gres.conf has it, valid or not. */
    (void)parse_cores(pool, or_else(value_of(&words, "Cores="), ""), &gres->cores, &ignored);
    gres->cores_configured = !idset_empty(&gres->cores);
    /* With shards, Slurm 22.05 prints each file of a MIG slice as a GPU, which shifts the rest. */
    if (r >= 0 && gres->files.n == 1 && strcaseeq(gres->name, "gpu") && gres_is_slice(gres))
        return fail(
            error, EINVAL,
            "it lists %s as a GPU of its own; name the slices in gres.conf, without AutoDetect=",
            gres->files.at[0]);
    ret->multiple = gres->count == 1 && gres->files.n > 1;
    if (r >= 0 && gres->files.n && !ret->multiple && !gres_name_is_shared(gres->name) &&
        gres->count != (int64_t)gres->files.n)
        return fail(error, EINVAL, "a line has %zu files but another count", gres->files.n);
    return r;
}

/* Shards come one line for each GPU that has some, with that GPU's files. */
static int add_shares(struct pool *pool, const struct gres_conf *shares, struct gres_list *list,
                      struct error *error)
{
    EACH (record, shares->records, shares->n_records) {
        const struct strv *files = &record->gres.files;
        const struct gres *gpu = NULL;
        EACH (gres, list->at, list->n)
            if (strcaseeq(gres->name, "gpu") && gres->files.n == files->n &&
                strv_within(files, &gres->files))
                gpu = gres;
        if (!gpu || !files->n)
            continue;
        if (gres_list_find(list, record->gres.name, gpu->index))
            return fail(error, EINVAL, "it lists %s twice for %s; name each file once in gres.conf",
                        record->gres.name, files->at[0]);
        gres_list_add_shares(pool, list, *gpu, record->gres.name, record->gres.count);
    }
    return 0;
}

int slurmd_parse(struct pool *pool, const char *output, struct gres_list *ret, struct error *error)
{
    struct strv lines = split(pool, output, "\n");
    struct gres_conf shares = {0};
    size_t n_records = 0;

    *ret = (struct gres_list){0};
    EACH_STRING (line, lines) {
        const char *start = strstr(*line, "Gres Name=");
        struct gres_record record;
        if (!start)
            continue;
        int r = ++n_records > GRES_RECORDS_LIMIT
                    ? fail(error, E2BIG, "it is over the limit of %d lines", GRES_RECORDS_LIMIT)
                    : parse_line(pool, start, &record, error);
        if (r >= 0 && gres_name_is_shared(record.gres.name))
            *PUSH(pool, shares.records, shares.n_records) = record;
        else if (r >= 0)
            r = gres_list_add_record(pool, ret, &record, error);
        if (r < 0)
            return fail_within(error, r, "cannot read the output of slurmd -G");
    }
    if (!n_records)
        return fail(error, ENODATA, "slurmd -G listed no GRES; run it as root to see why");

    int r = add_shares(pool, &shares, ret, error);
    return r < 0 ? fail_within(error, r, "cannot read the output of slurmd -G") : 0;
}
