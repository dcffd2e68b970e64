#include "pam_gres/policy/setting.h"

#include "pam_gres/base/quantity.h"
#include "pam_gres/grant/scheduler_info.h"
#include "pam_gres/grant/want.h"

#define NODE_NAME_LIMIT 255

/* Parses a value that is none of the key's words. */
typedef int value_parser(struct pool *pool, const char *text, int64_t *ret, struct error *error);

static int parse_time(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    (void)pool;
    return parse_duration(text, ret, error);
}

static int parse_hours(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    const char *hours =
        *text && !text[strspn(text, "0123456789.")] ? pool_printf(pool, "%sh", text) : text;
    return hours ? parse_duration(hours, ret, error) : fail_memory(error);
}

static int parse_grace(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    int r = parse_time(pool, text, ret, error);

    /* A bare 10 means ten minutes, which is rarely meant. */
    if (r >= 0 && *ret > 60 && !text[strspn(text, "0123456789")])
        return fail(error, ERANGE, "a bare number is minutes; write '%ss' or '%sm'", text, text);
    if (r >= 0 && *ret > 3600)
        return fail(error, ERANGE, "'%s' is over the limit of 1h", text);
    return r;
}

static int parse_memory(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    (void)pool;
    return parse_size(text, ret, error);
}

static int parse_share_of_memory(struct pool *pool, const char *text, int64_t *ret,
                                 struct error *error)
{
    const char *rest = text;

    if (!strchr(text, '%'))
        return parse_memory(pool, text, ret, error);
    if (!scan_number(&rest, ret) || !streq(rest, "%") || *ret < 1 || *ret > 100)
        return fail(error, EINVAL, "'%.60s' is not a whole percentage from 1%% to 100%%", text);
    *ret = -*ret;
    return 0;
}

static int parse_load(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    const char *rest = text;

    (void)pool;
    if (!scan_number(&rest, ret) || (*rest && !streq(rest, "%")) || *ret < 1 || *ret > 100)
        return fail(error, EINVAL, "'%.60s' is not none, or a whole percentage from 1 to 100",
                    text);
    return 0;
}

static int parse_names(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    (void)pool;
    *ret = 1;
    if (!text[strspn(text, ", ")] || strchr(text, '/'))
        return fail(error, EINVAL,
                    "'%.60s' is not a list of names as ps -e shows them, such as "
                    "nvitop,btop",
                    text);
    return 0;
}

static int parse_gres_list(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    *ret = 1;
    return wants_parse(pool, text, &(struct wants){0}, error);
}

static int parse_lease(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    if (strncasecmp(text, "lease:", strlen("lease:")) != 0)
        return fail(error, EINVAL, "'%.60s' is not deny, shared, or like lease:gpu:1", text);
    *ret = NO_GRANT_LEASE;
    return wants_parse(pool, text + strlen("lease:"), &(struct wants){0}, error);
}

static int parse_shared_cores(struct pool *pool, const char *text, int64_t *ret,
                              struct error *error)
{
    const char *rest = text;
    struct idset cores;

    (void)pool;
    if (scan_number(&rest, ret) && strcaseeq(rest, "/socket") && *ret > 0 && *ret < IDSET_SIZE)
        return 0;
    *ret = strcaseeq(text, "unbound") ? SHARED_UNBOUND : SHARED_LIST;
    if (*ret == SHARED_LIST && (!*text || idset_parse(text, &cores, error) < 0))
        return fail(error, EINVAL,
                    "'%.60s' is not unbound, like 2/socket, or a list of cores such as 0-1,24-25",
                    text);
    return 0;
}

static int parse_screens(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    (void)pool;
    *ret = SCREENS_LIST;
    if (*text && idset_parse(text, &(struct idset){0}, error) >= 0)
        return 0;
    return fail(error, EINVAL, "'%.60s' is not auto, none, or GPU numbers such as 0,2", text);
}

static int parse_scheduler(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    *ret = SCHEDULER_AUTO;
    return strcaseeq(text, "auto") ? 0
                                   : fail(error, EINVAL, "'%.60s' is not one of: auto, %s, none",
                                          text, scheduler_list(pool));
}

static int parse_path(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    (void)pool;
    *ret = 1;
    return *text == '/' ? 0 : fail(error, EINVAL, "'%.60s' is not an absolute path", text);
}

static int parse_node_name(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

    (void)pool;
    *ret = 1;
    if (*text && *text != '-' && !text[strspn(text, allowed)] && strlen(text) <= NODE_NAME_LIMIT)
        return 0;
    return fail(error, EINVAL, "'%.60s' is not the name of one node, such as gpu017", text);
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct key {
    const char *name;
    const char *const *words; /* each stands for its position */
    value_parser *parse;
    struct setting preset; /* if the default is not the first word */
} keys[N_SETTINGS] = {
    [SET_EXEMPT] = {.name = "Exempt", .words = WORDS("no", "yes")},
    [SET_NO_GRANT] = {.name = "NoGrant",
                      .words = WORDS("auto", "deny", "shared"),
                      .parse = parse_lease},
    [SET_SEVERAL] = {.name = "Several", .words = WORDS("newest", "oldest", "all", "longest")},
    [SET_PIN] = {.name = "Pin", .words = WORDS("allocation", "near", "off")},
    [SET_LOGIN_MEMORY] = {.name = "LoginMemory", .words = WORDS("job"), .parse = parse_memory},
    [SET_SHARED_MEMORY] = {.name = "SharedMemory",
                           .words = WORDS("none"),
                           .parse = parse_share_of_memory},
    [SET_MAX_GRES] = {.name = "MaxGRES", .words = WORDS("none"), .parse = parse_gres_list},
    [SET_MAX_TIME] = {.name = "MaxTime", .words = WORDS("none"), .parse = parse_time},
    [SET_DEFAULT_TIME] = {.name = "DefaultTime", .words = WORDS("none"), .parse = parse_time},
    [SET_IDLE_TIME] = {.name = "IdleTime", .words = WORDS("none"), .parse = parse_time},
    [SET_IDLE_LOAD] = {.name = "IdleLoad", .words = WORDS("none"), .parse = parse_load},
    [SET_BOOK_AHEAD] = {"BookAhead", WORDS("none"), parse_time, {"14d", INT64_C(14) * 86400, 0}},
    [SET_MAX_BOOKED] = {"MaxBooked", WORDS("none"), parse_hours, {"96", INT64_C(96) * 3600, 0}},
    [SET_SCOPE] = {.name = "Scope", .words = WORDS("auto", "own", "job")},
    [SET_VISIBLE_DEVICES] = {.name = "VisibleDevices", .words = WORDS("auto", "index", "uuid")},
    [SET_KILL_GRACE] = {"KillGrace", WORDS("none"), parse_grace, {"10s", 10, 0}},
    [SET_SCHEDULER] = {"Scheduler", scheduler_words, parse_scheduler, {"auto", SCHEDULER_AUTO, 0}},
    [SET_MODE] = {.name = "Mode", .words = WORDS("enforce", "audit")},
    [SET_SHARED_CORES] = {.name = "SharedCores",
                          .words = WORDS("auto"),
                          .parse = parse_shared_cores},
    [SET_SCHEDULER_PATH] = {.name = "SchedulerPath", .words = WORDS("auto"), .parse = parse_path},
    [SET_SLURM_CONF] = {.name = "SlurmConf", .words = WORDS("auto"), .parse = parse_path},
    [SET_NODE_NAME] = {.name = "NodeName", .words = WORDS("auto"), .parse = parse_node_name},
    [SET_MONITORS] = {.name = "Monitors", .words = WORDS("none"), .parse = parse_names},
    [SET_QUEUE] = {.name = "Queue", .words = WORDS("arrival", "fair")},
    [SET_SCREENS] = {.name = "ScreenGPUs", .words = WORDS("auto", "none"), .parse = parse_screens},
    [SET_GPU_MEMORY] = {.name = "GpuMemory", .words = WORDS("enforce", "advisory")},
};

const char *setting_name(enum setting_id id)
{
    return keys[id].name;
}

const char *setting_lease_gres(const struct setting *no_grant)
{
    return no_grant->text + strlen("lease:");
}

int setting_find(const char *key)
{
    for (int id = 0; id < N_SETTINGS; id++)
        if (strcaseeq(keys[id].name, key))
            return id;
    return -1;
}

int setting_parse(struct pool *pool, enum setting_id id, const char *text, struct setting *ret,
                  struct error *error)
{
    const struct key *key = &keys[id];
    struct text words = {.pool = pool};

    *ret = (struct setting){.text = text, .value = word_index(key->words, text)};
    if (ret->value >= 0)
        return 0;
    if (key->parse)
        return key->parse(pool, text, &ret->value, error);

    for (const char *const *word = key->words; *word; word++) {
        text_separate(&words, ", ");
        text_add(&words, "%s", *word);
    }
    return fail(error, EINVAL, "'%.60s' is not one of: %s", text, or_else(text_get(&words), "?"));
}

struct settings settings_default(void)
{
    struct settings settings;

    for (int id = 0; id < N_SETTINGS; id++)
        settings.of[id] =
            keys[id].preset.text ? keys[id].preset : (struct setting){.text = keys[id].words[0]};
    return settings;
}
