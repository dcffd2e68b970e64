#include "launcher/inventory/slurmd_process.h"

#include "launcher/common/rows.h"

#include <getopt.h>
#include <limits.h>

enum { OPTION_CONF = 0x100, OPTION_CONF_SERVER, OPTION_PARAMETERS, OPTION_OTHER };

static const char *const kind_names[] = {"static", "dynamic", "future", NULL};

static const struct field slurmd_fields[] = {
    FIELD("Pid", struct slurmd, process.pid),
    FIELD("Started", struct slurmd, process.started),
    FIELD("Program", struct slurmd, program),
    CHOICE("Kind", struct slurmd, kind, kind_names),
    FIELD("Name", struct slurmd, name),
    FIELD("SlurmConf", struct slurmd, conf_path),
    FIELD("NodeLine", struct slurmd, node_line),
    FIELD("Parameters", struct slurmd, parameters),
    FIELD("NewestStart", struct slurmd, newest_start),
};

static const struct row_type slurmd_row = RECORD_TYPE("Slurmd", 1, struct slurmd, slurmd_fields);

const char *full_hostname(struct pool *pool)
{
    char name[HOST_NAME_MAX + 1] = "";

    (void)gethostname(name, sizeof(name) - 1);
    return pool_strdup(pool, name);
}

const char *short_hostname(struct pool *pool)
{
    const char *name = full_hostname(pool);
    return pool_strndup(pool, name, strcspn(name, "."));
}

static bool take_option(int option, struct slurmd *slurmd, bool *configless)
{
    if (option == 'N')
        slurmd->name = optarg;
    else if (option == 'f')
        slurmd->conf_path = optarg;
    else if (option == 'Z' || option == 'F')
        slurmd->kind = option == 'Z' ? SLURMD_DYNAMIC : SLURMD_FUTURE;
    else if (option == OPTION_CONF)
        slurmd->node_line = optarg;
    else if (option == OPTION_PARAMETERS)
        slurmd->parameters = optarg;
    else if (option == OPTION_CONF_SERVER)
        *configless = true;
    return option >= OPTION_CONF || !strchr("CGhV", option);
}

bool slurmd_parse_command(struct pool *pool, const struct strv *arguments,
                          const struct strv *environment, struct slurmd *ret)
{
    /* slurmd's own, so that abbreviations and values are taken as it takes them. */
    static const struct option options[] = {
        {"authinfo", required_argument, NULL, OPTION_OTHER},
        {"ca-cert-file", required_argument, NULL, OPTION_OTHER},
        {"conf", required_argument, NULL, OPTION_CONF},
        {"conf-server", required_argument, NULL, OPTION_CONF_SERVER},
        {"extra", required_argument, NULL, OPTION_OTHER},
        {"instance-id", required_argument, NULL, OPTION_OTHER},
        {"instance-type", required_argument, NULL, OPTION_OTHER},
        {"parameters", required_argument, NULL, OPTION_PARAMETERS},
        {"systemd", no_argument, NULL, OPTION_OTHER},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    /* slurmd starts its prolog through itself, under this argument. */
    bool serves = arguments->n && !strv_has(arguments, "slurm_script_launcher"), configless = false;
    int own_position = optind, option;

    *ret = (struct slurmd){0};
    EACH_STRING (variable, *environment) {
        ret->conf_path = or_else(after_prefix(*variable, "SLURM_CONF="), ret->conf_path);
        configless |= after_prefix(*variable, "SLURMD_RECONF_CONF_CACHE=") != NULL;
    }
    optind = 0;
    while (serves && (option = getopt_long((int)arguments->n, (char *const *)arguments->at,
                                           "-:bcCd:Df:F::GhL:Mn:N:svVZ", options, NULL)) > 0)
        serves = take_option(option, ret, &configless);
    optind = own_position;

    if (configless)
        ret->conf_path = CONFIGLESS_SLURM_CONF;
    if (ret->kind == SLURMD_DYNAMIC && !ret->name)
        ret->name = full_hostname(pool);
    return serves;
}

static int rank(const struct slurmd *slurmd, const char *name, const char *host)
{
    if (name && streq(slurmd->name, name))
        return 2;
    return !slurmd->name || streq(slurmd->name, host);
}

struct slurmd slurmd_choose(const struct slurmd *running, size_t count, const struct slurmd *last,
                            const char *name, const char *host)
{
    const struct slurmd *best = NULL;
    int64_t newest = 0;

    EACH (slurmd, running, count) {
        bool is_last = slurmd->process.pid == last->process.pid &&
                       slurmd->process.started == last->process.started;
        int points = rank(slurmd, name, host);
        newest = max_of(newest, slurmd->process.started);
        if (!is_last && slurmd->process.started <= last->newest_start &&
            !streq(slurmd->name, last->name) && points <= rank(last, name, host))
            continue;
        if (!best || points > rank(best, name, host) ||
            (points == rank(best, name, host) && slurmd->process.started < best->process.started))
            best = is_last ? last : slurmd;
    }
    if (!best)
        return *last;

    struct slurmd chosen = *best;
    chosen.newest_start = newest;
    return chosen;
}

struct slurmd slurmd_find(struct pool *pool, const struct slurmd *last, const char *name)
{
    struct daemons daemons = daemons_named(pool, ARGV("slurmd"));
    struct slurmd *running = NULL, slurmd;
    size_t count = 0;

    EACH (daemon, daemons.at, daemons.n) {
        pid_t pid = daemon->process.id.pid;
        struct strv arguments = process_words(pool, pid, "cmdline");
        struct strv environment = process_words(pool, pid, "environ");
        if (!slurmd_parse_command(pool, &arguments, &environment, &slurmd))
            continue;
        slurmd.process = daemon->process.id;
        slurmd.program = daemon->program;
        if (slurmd.conf_path && *slurmd.conf_path != '/')
            slurmd.conf_path = pool_printf(pool, "/proc/%d/cwd/%s", pid, slurmd.conf_path);
        *PUSH(pool, running, count) = slurmd;
    }
    return slurmd_choose(running, count, last, name, short_hostname(pool));
}

struct slurmd slurmd_load(struct pool *pool, const char *state)
{
    struct slurmd slurmd;
    struct error none;

    if (row_load(pool, pool_printf(pool, "%s/slurmd", state), &slurmd_row, &slurmd, &none) < 0)
        return (struct slurmd){0};
    return slurmd;
}

int slurmd_save(struct pool *pool, const char *state, const struct slurmd *slurmd,
                struct error *error)
{
    return row_save(pool, pool_printf(pool, "%s/slurmd", state), &slurmd_row, slurmd, error);
}

/* Until a slurmd has run: where sites that build Slurm put it. */
static const char *installed_slurmd(struct pool *pool)
{
    static const char *const prefixes[] = {"/opt/slurm", "/opt/slurm/current", "/usr/local/slurm",
                                           "/cm/shared/apps/slurm/current"};
    struct error untrusted;

    if (program_find(pool, &(struct toolbox){0}, "slurmd"))
        return NULL;
    EACH (prefix, prefixes, ARRAY_SIZE(prefixes)) {
        const char *program = pool_printf(pool, "%s/sbin/slurmd", *prefix);
        if (path_check_trusted(program, &untrusted) >= 0)
            return program;
    }
    return NULL;
}

const char *slurmd_search_path(struct pool *pool, const struct slurmd *slurmd)
{
    const char *program = slurmd->program ? slurmd->program : installed_slurmd(pool);

    if (!program)
        return "";
    const char *sbin = pool_strndup(pool, program, (size_t)(strrchr(program, '/') - program));
    const char *slash = strrchr(sbin, '/');
    return pool_printf(pool, "%s:%.*s/bin", sbin, slash ? (int)(slash - sbin) : 0, sbin);
}
