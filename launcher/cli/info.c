/* gres info: the limits come from the kernel; the records only put names to them. */
#include "launcher/cli/target.h"
#include "launcher/inventory/devices.h"
#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "launcher/state/places.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

#define VALUE_COLUMN 10

enum confinement { IN_NOTHING, IN_FENCE, IN_SCOPE, IN_JOB };

static const char *const confinement_names[] = {"none", "fence", "scope", "job"};
static const char *const confinement_words[] = {"not by gres",
                                                "by the fence, to what these grants give",
                                                "by a scope of its own", "as its scheduler's job"};
static const char *const access_names[] = {"denied", "allowed", "absent", "unknown"};

struct info {
    const char *node, *user, *cgroup;
    enum confinement confinement;
    struct grant *grants;
    size_t n_grants;
    struct gres_list gres; /* those of which every file opens */
    struct strv files[ARRAY_SIZE(access_names)];
    struct idset cpus, affinity;
    int64_t memory;
    int64_t fence_memory; /* which all of the user's work outside jobs shares */
};

/* A controller may not reach this cgroup, and a limit may lie on any above it. */
static void read_limits(struct pool *pool, struct info *info)
{
    char *cgroup = pool_strdup(pool, or_else(info->cgroup, ""));
    struct error ignored;

    for (char *slash = strchr(cgroup, '\0'); slash; slash = strrchr(cgroup, '/')) {
        *slash = '\0';
        int64_t memory = cgroup_memory_limit(pool, cgroup);
        info->memory = lower_limit(info->memory, memory);
        if (idset_empty(&info->cpus))
            (void)cgroup_cpus(pool, cgroup, &info->cpus, &ignored);
    }
    info->fence_memory = cgroup_memory_limit(pool, cgroup_of_user(pool, getuid(), NULL));
    info->affinity = process_own_affinity();
    if (idset_empty(&info->cpus))
        info->cpus = info->affinity;
}

static void read_devices(struct pool *pool, const struct inventory *inventory, struct info *info)
{
    struct strv files = inventory_files(pool, inventory);

    EACH_STRING (file, files)
        strv_add(pool, &info->files[device_access(*file)], *file);
    EACH (gres, inventory->gres.at, inventory->gres.n) {
        bool opens = gres->n_named && !gres_is_shared(gres);
        for (size_t i = 0; opens && i < gres->n_named; i++)
            opens = strv_has(&info->files[DEVICE_ALLOWED], gres->files.at[i]);
        if (opens)
            *PUSH(pool, info->gres.at, info->gres.n) = *gres;
    }
}

static void find_grants(struct view *view, struct info *info)
{
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    struct pool *pool = view->pool;
    struct holdings holdings;
    struct places places;

    if (!info->cgroup || places_load(view, getuid(), &places) < 0 ||
        store_load_holdings(&view->store, getuid(), &holdings, &view->error) < 0)
        return;
    const struct scope *scope = places_scope_of(&places, info->cgroup);
    struct strv own = scope ? scope->grants : (struct strv){0};
    if (cgroup_within(info->cgroup, places.slice)) {
        info->confinement = own.n ? IN_SCOPE : holdings.fenced ? IN_FENCE : IN_NOTHING;
    } else if (scope) {
        info->confinement = IN_JOB;
    } else if (scheduler->job_cgroup_above && scheduler->job_cgroup_above(pool, info->cgroup)) {
        info->confinement = IN_JOB;
        own = split(pool, scheduler->job_of_cgroup(pool, info->cgroup), "");
    }
    EACH (grant, holdings.grants, holdings.n_grants)
        if (strv_has(&own, grant->id) ||
            (info->confinement == IN_FENCE &&
             (scope && scope->follows ? grant_joinable(grant) : grant->state == GRANT_ACTIVE)))
            *PUSH(pool, info->grants, info->n_grants) = *grant;
}

static void print_json(const struct info *info)
{
    json_t *object = json_object(), *grants = json_array(), *files = json_object();

    EACH (grant, info->grants, info->n_grants)
        json_push(grants, json_grant(grant, time(NULL)));
    for (size_t access = 0; access < ARRAY_SIZE(access_names); access++)
        json_put(files, access_names[access], json_texts(&info->files[access]));
    json_put(object, "node", json_text(info->node));
    json_put(object, "user", json_text(info->user));
    json_put(object, "cgroup", json_text(info->cgroup));
    json_put(object, "confinement", json_text(confinement_names[info->confinement]));
    json_put(object, "grants", grants);
    json_put(object, "gres", json_gres_list(info->gres.at, info->gres.n));
    json_put(object, "files", files);
    json_put(object, "cpus", json_ids(&info->cpus));
    json_put(object, "affinity", json_ids(&info->affinity));
    json_put(object, "memory", json_amount(info->memory));
    json_put(object, "fence_memory", json_amount(info->fence_memory));
    json_print(object);
}

static void add_fact(struct screen *screen, const char *label, enum tint tint, const char *value)
{
    if (!value || !*value)
        return;
    screen_add(screen, BOLD, "%s", label);
    screen_move(screen, VALUE_COLUMN);
    screen_line(screen, tint, "%s", value);
}

static void print_text(struct pool *pool, const struct info *info)
{
    struct grant usable = {.gres = info->gres.at, .n_gres = info->gres.n};
    struct screen screen = screen_open(pool);

    add_fact(&screen, "User", PLAIN, pool_printf(pool, "%s on %s", info->user, info->node));
    add_fact(&screen, "Confined", PLAIN, confinement_words[info->confinement]);
    add_fact(&screen, "Cgroup", PLAIN, info->cgroup);
    EACH (grant, info->grants, info->n_grants)
        add_fact(&screen, "Grant", PLAIN, grant_describe(pool, grant, time(NULL)));
    add_fact(&screen, "GRES", GREEN, grant_describe_gres(pool, &usable));
    add_fact(&screen, "Allowed", PLAIN, strv_join(pool, &info->files[DEVICE_ALLOWED], " "));
    add_fact(&screen, "Denied", DIM, strv_join(pool, &info->files[DEVICE_DENIED], " "));
    add_fact(&screen, "No access", YELLOW, strv_join(pool, &info->files[DEVICE_UNKNOWN], " "));
    add_fact(&screen, "Missing", YELLOW, strv_join(pool, &info->files[DEVICE_ABSENT], " "));
    add_fact(&screen, "CPUs", GREEN, idset_format(pool, &info->cpus));
    if (!idset_equal(&info->cpus, &info->affinity))
        add_fact(&screen, "Affinity", PLAIN, idset_format(pool, &info->affinity));
    add_fact(&screen, "Memory", PLAIN, info->memory ? format_size(pool, info->memory) : "no limit");
    if (info->fence_memory)
        add_fact(&screen, "Fence", PLAIN,
                 pool_printf(pool, "%s of memory for all that you run outside jobs",
                             format_size(pool, info->fence_memory)));
    screen_print(&screen);
}

static int run_info(struct cli *cli)
{
    struct info info = {.cgroup = cgroup_of_process(cli->pool, getpid())};
    struct account account;
    struct view view;

    (void)cli_option(cli);
    cli_expect_arguments(cli, 0, 0);
    /* The last good inventory serves: it is the one that the filters were made from. */
    if (cli_load_node(cli, &view) < 0 && target_read(cli, &(struct target){0}, &view) < 0)
        return cli_fail(cli);

    cli_recheck_jobs(cli, &view, false);
    info.node = view.inventory.node;
    info.user = account_by_uid(cli->pool, getuid(), &account, &cli->error) < 0
                    ? pool_printf(cli->pool, "%u", getuid())
                    : account.name;
    read_limits(cli->pool, &info);
    read_devices(cli->pool, &view.inventory, &info);
    find_grants(&view, &info);
    if (cli->json)
        print_json(&info);
    else
        print_text(cli->pool, &info);
    return 0;
}

const struct command info_command = {
    .name = "info",
    .summary = "show what this process is really confined to",
    .help =
        "Usage: gres info [--json]\n\n"
        "Asks the kernel which GRES files this process may open, which CPUs it runs on and how\n"
        "much memory it may use, and names the grants behind them. It wakes no GPU.\n\n"
        "  --json   print JSON\n\n"
        "Example:\n"
        "  gres run -G1 -- gres info\n",
    .reports = true,
    .run = run_info,
};
