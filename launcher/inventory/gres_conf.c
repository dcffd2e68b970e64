#include "launcher/inventory/gres_conf.h"

#include <stdlib.h>

#include "launcher/inventory/hostlist.h"
#include "launcher/inventory/slurm_conf.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define FILES_IN_ALL_LIMIT 16384
#define WARNINGS_LIMIT 100
#define FIRST_WITH_FREE_FLAGS 2605

/* Flags beyond the ENV_ ones. They only take part in Slurm's rule that lines must agree. */
enum {
    FLAG_NO_ENV = 1 << 5,
    FLAG_COUNT_ONLY = 1 << 6,
    FLAG_ONE_SHARING = 1 << 7,
    FLAG_EXPLICIT = 1 << 8,
    FLAG_DEFAULT_ENV = 1 << 9,
};

struct parser {
    struct pool *pool;
    const char *node;
    bool free_flags;              /* only lines that name variables in Flags= have to agree */
    struct gres_conf bare, named; /* from Name= lines and from NodeName= lines */
    size_t n_files;
    struct strv warnings;
    const char *last_name;
    unsigned last_flags;
};

/* The chunks only restrict Slurm's choice of devices, and the region only caps their memory. */
static const char *const record_keys[] = {
    "AutoDetect",    "ChunkOrder", "ChunkSizes", "Count", "CPUs", "Cores",
    "DmemRegion",    "File",       "Files",      "Flags", "Link", "Links",
    "MultipleFiles", "Name",       "NodeName",   "Type",  "UUID", NULL};

static void warn(struct parser *parser, struct place place, struct error *cause)
{
    error_locate(cause, place);
    if (parser->warnings.n < WARNINGS_LIMIT)
        strv_add(parser->pool, &parser->warnings, pool_strdup(parser->pool, cause->text));
}

int parse_cores(struct pool *pool, const char *text, struct idset *ret, struct error *error)
{
    struct text kept = {.pool = pool};

    /* With a colon Slurm reads a range with a step, and gets its end wrong. */
    if (strchr(text, ':'))
        return idset_parse(text, ret, error);
    for (; *text; text++)
        if (strchr("0123456789,-", *text))
            text_add_bytes(&kept, text, 1);

    struct strv items = split(pool, text_get(&kept), ",");
    return idset_parse(strv_join(pool, &items, ","), ret, error);
}

static int read_files(struct parser *parser, const struct line *line, struct gres_record *record,
                      struct error *error)
{
    const char *single = or_else(line_value(line, "File"), line_value(line, "Files"));
    const char *multiple = line_value(line, "MultipleFiles");
    struct strv *files = &record->gres.files;

    if (single && multiple)
        return fail(error, EINVAL, "File= and MultipleFiles= exclude each other; keep one");
    int r = hostlist_expand(parser->pool, or_else(single, or_else(multiple, "")), GRES_FILES_LIMIT,
                            files, error);
    if (r < 0)
        return r;
    if (multiple && files->n < 2)
        return fail(error, EINVAL, "MultipleFiles= names only one file; use File=");
    parser->n_files += files->n;
    if (parser->n_files > FILES_IN_ALL_LIMIT)
        return fail(error, E2BIG, "the node's lines name more than the limit of %d files",
                    FILES_IN_ALL_LIMIT);
    record->multiple = multiple != NULL;
    record->gres.count = multiple || !files->n ? 1 : (int64_t)files->n;
    return 0;
}

static int read_count(const struct line *line, struct gres *gres, struct error *error)
{
    const char *text = line_value(line, "Count");
    int64_t count;

    if (!text)
        return 0;
    int r = parse_count(text, &count, error);
    if (r < 0)
        return fail_within(error, r, "Count=");
    if (gres->files.n && count != gres->count && !gres_name_is_shared(gres->name))
        return fail(
            error, EINVAL,
            "Count=%s differs from the %lld GRES that the files give; correct it or leave it out",
            text, (long long)gres->count);
    gres->count = count;
    return 0;
}

static unsigned parse_flags(const char *text, const char *name)
{
    static const char *const words[] = {"nvidia_gpu_env", "amd_gpu_env", "intel_gpu_env",
                                        "opencl_env",     "env_uuid",    "no_gpu_env",
                                        "CountOnly",      "one_sharing", "explicit"};
    unsigned flags = 0;

    for (size_t bit = 0; bit < ARRAY_SIZE(words); bit++)
        if (strcasestr(text, words[bit]))
            flags |= 1U << bit;
    return strcaseeq(name, "mps") && !strcasestr(text, "all_sharing") ? flags | FLAG_ONE_SHARING
                                                                      : flags;
}

/* A line without Flags= inherits from the line before, if that has the same name. */
static int read_flags(struct parser *parser, const struct line *line, struct gres *gres,
                      struct error *error)
{
    const char *text = line_value(line, "Flags");
    bool follows = strcaseeq(parser->last_name, gres->name);
    unsigned flags = parser->last_flags;

    if (text)
        flags = parse_flags(text, gres->name) & (parser->free_flags ? ~0U : ~(unsigned)ENV_BY_UUID);
    if (text && (!parser->free_flags || (flags & (ENV_ALL | FLAG_NO_ENV)))) {
        if ((flags & FLAG_NO_ENV) && (flags & ENV_ALL))
            return fail(error, EINVAL, "Flags= has no_gpu_env beside another _env flag; keep one");
        if (follows && flags != parser->last_flags)
            return fail(error, EINVAL,
                        "Flags= differs from the %s line before; give them the same flags",
                        gres->name);
    } else if (text || !follows || !flags) {
        if (!strcaseeq(gres->name, "gpu"))
            return 0;
        flags = ENV_ALL | FLAG_DEFAULT_ENV | (text ? flags & ENV_BY_UUID : 0);
    }
    parser->last_name = gres->name;
    parser->last_flags = flags;
    gres->env = flags & (ENV_ALL | ENV_BY_UUID);
    return 0;
}

/* Slurm drops a Links= that is not numbers with exactly one -1. */
static const char *valid_links(struct pool *pool, const char *text)
{
    struct strv items = split(pool, text, ",");
    int selves = 0;

    EACH_STRING (item, items) {
        char *end;
        long links = strtol(*item, &end, 10);
        if (*end || links < -2 || links > 1024)
            return NULL;
        selves += links == -1;
    }
    return selves == 1 ? strv_join(pool, &items, ",") : NULL;
}

/* slurmd starts whatever Cores= says. */
static void read_cores(struct parser *parser, const struct line *line, struct gres *gres)
{
    const char *text = or_else(line_value(line, "Cores"), or_else(line_value(line, "CPUs"), ""));
    struct error cause;

    if (parse_cores(parser->pool, text, &gres->cores, &cause) < 0 ||
        text[strspn(text, "0123456789,-[] ")]) {
        error_set(&cause, "Cores=%.60s is not a list such as 0-3,8 of numbers below %d", text,
                  IDSET_SIZE);
        warn(parser, line->place, &cause);
    }
    gres->cores_configured = !idset_empty(&gres->cores);
}

static int add_record(struct parser *parser, const struct line *line, const char *name,
                      struct gres_conf *into, struct error *error)
{
    if (parser->bare.n_records + parser->named.n_records == GRES_RECORDS_LIMIT)
        return fail(error, E2BIG, "the node has more than the limit of %d lines",
                    GRES_RECORDS_LIMIT);

    struct gres_record *record = PUSH(parser->pool, into->records, into->n_records);
    struct gres *gres = &record->gres;
    *gres = (struct gres){
        .name = name,
        .type = line_value(line, "Type"),
        .uuid = line_value(line, "UUID"),
        .links =
            valid_links(parser->pool, or_else(line_value(line, "Link"), line_value(line, "Links"))),
        .place = line->place,
    };
    read_cores(parser, line, gres);

    int r = read_files(parser, line, record, error);
    if (r >= 0 && gres->uuid && gres->count > 1)
        return fail(error, EINVAL, "UUID= names one device; give each file a line of its own");
    if (r >= 0)
        r = read_flags(parser, line, gres, error);
    return r < 0 ? r : read_count(line, gres, error);
}

bool is_gpu_detector(const char *autodetect)
{
    static const char *const detectors[] = {"nvml",   "rsmi", "oneapi", "nrt",
                                            "nvidia", "amd",  "full"};

    EACH (detector, detectors, ARRAY_SIZE(detectors))
        if (strcasestr(autodetect, *detector))
            return true;
    return false;
}

static void set_autodetect(struct parser *parser, struct gres_conf *conf, const struct line *line)
{
    struct error cause;

    conf->autodetect = line_value(line, "AutoDetect");
    conf->autodetect_place = line->place;
    if (strcaseeq(conf->autodetect, "off") || strcaseeq(conf->autodetect, "tpu") ||
        is_gpu_detector(conf->autodetect))
        return;
    error_set(&cause,
              "AutoDetect=%.40s is unknown; use off, full, nvml, nvidia, rsmi, amd, oneapi, nrt "
              "or tpu",
              conf->autodetect);
    warn(parser, line->place, &cause);
}

static int add_node_record(struct parser *parser, const struct line *line, struct error *error)
{
    const char *autodetect = line_value(line, "AutoDetect"), *name = line_value(line, "Name");
    struct gres_conf *named = &parser->named;

    if (autodetect && named->autodetect && !strcaseeq(named->autodetect, autodetect))
        return fail(error, EINVAL, "AutoDetect=%.40s differs from line %u for the same node",
                    autodetect, named->autodetect_place.line);
    if (autodetect)
        set_autodetect(parser, named, line);
    return name ? add_record(parser, line, name, named, error) : 0;
}

static bool is_known_key(const struct pair *pair)
{
    return word_index(record_keys, pair->key) >= 0;
}

/* A line of nothing but unknown keys may be a newer Slurm's setting for the whole file. */
static bool is_foreign(const struct line *line)
{
    EACH (pair, line->pairs, line->n_pairs)
        if (is_known_key(pair) || strcaseeq(pair->key, "GresTypes") || strcaseeq(pair->key, "Gres"))
            return false;
    return true;
}

static int fail_unknown_key(const struct pair *pair, struct error *error)
{
    return fail(error, EINVAL, "%.60s= is not a key of gres.conf; see gres.conf(5)", pair->key);
}

static int check_order(const struct line *line, struct error *error)
{
    if (line->word)
        return fail(error, EINVAL, "expected Key=Value, found '%.60s'; a comment starts with #",
                    line->word);
    for (size_t i = 1; i < line->n_pairs; i++)
        if (strcaseeq(line->pairs[i].key, "NodeName"))
            return fail(error, EINVAL, "NodeName= is not first on its line; move it there");
    if (line_starts_with_key(line, "Name") || line_starts_with_key(line, "NodeName") ||
        (line_starts_with_key(line, "AutoDetect") && line->n_pairs == 1) || is_foreign(line))
        return 0;
    if (!is_known_key(line->pairs))
        return fail_unknown_key(line->pairs, error);
    return fail(error, EINVAL,
                "the line starts with %s=; start it with Name= or NodeName=", line->pairs[0].key);
}

/* The node's slurmd may be newer than we are. Only a key that could name its devices stops us. */
static int check_keys(struct parser *parser, const struct line *line, bool is_ours,
                      struct error *error)
{
    struct error cause;

    EACH (pair, line->pairs, line->n_pairs) {
        if (is_known_key(pair))
            continue;
        if (is_ours && (strcasestr(pair->key, "file") || strstr(pair->value, "/dev/")))
            return fail_unknown_key(pair, error);
        (void)fail_unknown_key(pair, &cause);
        warn(parser, line->place, &cause);
    }
    return 0;
}

/* To slurmd, a host list that does not parse names other nodes. */
static bool is_for_other_nodes(struct parser *parser, const struct line *line)
{
    struct error cause;

    if (!line_starts_with_key(line, "NodeName"))
        return false;
    int r = hostlist_contains(parser->pool, line->pairs[0].value, parser->node, &cause);
    if (r < 0) {
        warn(parser, line->place, &cause);
        parser->bare.skipped = or_else(parser->bare.skipped, pool_strdup(parser->pool, cause.text));
    }
    return r <= 0;
}

static int parse_line(struct parser *parser, struct line line, struct error *error)
{
    struct error cause;
    int r = line_split(parser->pool, &line, error);

    if (r < 0 && r != -EILSEQ)
        return r;
    if (check_order(&line, &cause) < 0)
        return r < 0 ? -EINVAL : fail_at(error, line.place, "%s", cause.text);
    if (strchr(line.pairs[0].value, '=')) {
        error_set(&cause, "the value of %s= holds another key; quote each value by itself",
                  line.pairs[0].key);
        warn(parser, line.place, &cause);
    }
    bool is_ours = !is_for_other_nodes(parser, &line);
    if (check_keys(parser, &line, is_ours, &cause) < 0)
        return r < 0 ? -EINVAL : fail_at(error, line.place, "%s", cause.text);
    /* Other nodes' lines are skipped with their values unchecked. */
    if (!is_ours || is_foreign(&line))
        return 0;
    if (r < 0)
        return -EINVAL;

    if (line_starts_with_key(&line, "AutoDetect"))
        set_autodetect(parser, &parser->bare, &line);
    else if (line_starts_with_key(&line, "Name"))
        r = add_record(parser, &line, line.pairs[0].value, &parser->bare, error);
    else
        r = add_node_record(parser, &line, error);
    return r < 0 ? fail_at(error, line.place, "%s", error->text) : 0;
}

int gres_conf_blame(const struct gres_conf *conf, int result, struct error *error)
{
    if (result < 0 && conf->skipped && !strstr(error->text, conf->skipped))
        error_wrap(error, "%s. Without that line", conf->skipped);
    return result;
}

int gres_conf_parse(struct pool *pool, const struct conf *conf, const char *node, int release,
                    struct gres_conf *ret, struct error *error)
{
    struct parser parser = {.pool = pool,
                            .node = node,
                            .free_flags = slurm_is_at_least(release, FIRST_WITH_FREE_FLAGS)};

    EACH (line, conf->lines, conf->n_lines) {
        int r = parse_line(&parser, *line, error);
        if (r < 0)
            return gres_conf_blame(&parser.bare, r, error);
    }

    *ret = parser.bare;
    ret->warnings = parser.warnings;
    EACH (record, parser.named.records, parser.named.n_records)
        *PUSH(pool, ret->records, ret->n_records) = *record;
    if (parser.named.autodetect) {
        ret->autodetect = parser.named.autodetect;
        ret->autodetect_place = parser.named.autodetect_place;
    }
    ret->detection_off = strcaseeq(ret->autodetect, "off");
    if (ret->detection_off)
        ret->autodetect = NULL;
    return 0;
}
