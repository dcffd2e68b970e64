/* gres info: the limits come from the kernel; the records only put names to them. */
#include <stdlib.h>

#include "launcher/cli/hidden_gpus.h"
#include "launcher/cli/status.h"
#include "launcher/cli/target.h"
#include "launcher/inventory/devices.h"
#include "launcher/inventory/dmem.h"
#include "launcher/show/gpu_budget_json.h"
#include "launcher/show/gpu_budget_text.h"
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
static const char *const way_words[] = {
    [WAY_NONE] = "by nothing: the driver no longer tells a process's memory",
    [WAY_WATCH] = "by the watch: the lease ends if it cuts into another share",
    [WAY_DRIVER] = "by the driver: an allocation over the limit fails",
    [WAY_DMEM] = "by dmem: an allocation over the limit fails",
    [WAY_ADVISORY] = "by nothing: shares are advisory here",
    [WAY_SCHEDULER] = "by the scheduler",
};
static const char *const access_names[] = {"denied", "allowed", "absent", "unknown"};

/* A GPU that opens. */
struct info_gpu {
    struct budget budget; /* with only the shares of `grants` */
    int64_t cap;          /* the lowest dmem.max over this process, or 0 */
};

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
    struct share_rules rules;
    struct info_gpu *gpus; /* parallel to `gres`; without a size for what is no such GPU */
    struct hidings hidings;
    bool needs_variables; /* without any, a program would see more than its own GPUs */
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

/* Where more opens than is granted, as in audit mode, the variables are meant to hide the rest. */
static void find_hidings(struct pool *pool, struct info *info)
{
    struct idset open = {0}, wanted = {0};
    struct error ignored;

    EACH (gres, info->gres.at, info->gres.n)
        if (gres_is_gpu(gres))
            idset_add(&open, gres->index);
    EACH (grant, info->grants, info->n_grants)
        EACH (gres, grant->gres, grant->n_gres)
            if (gres_is_gpu(gres))
                idset_add(&wanted, gres->index);
    if ((info->confinement == IN_NOTHING || info->confinement == IN_JOB) && getenv("GRES_GPUS"))
        (void)idset_parse(getenv("GRES_GPUS"), &wanted, &ignored);
    if (idset_empty(&wanted))
        wanted = open;
    info->needs_variables = !idset_within(&open, &wanted);
    info->hidings = hidings_find(pool, &info->gres, &wanted, (const char *const *)environ);
}

static const char *cure_of(struct pool *pool, const struct info *info, const struct hiding *hiding)
{
    return info->needs_variables || (info->n_grants && info->confinement != IN_JOB)
               ? "eval \"$(gres env)\""
               : pool_printf(pool, "unset %s", hiding->variable);
}

static int64_t read_cap(struct pool *pool, const struct info *info, const char *region)
{
    char *cgroup = pool_strdup(pool, or_else(info->cgroup, ""));
    int64_t cap = 0;

    for (char *slash = strchr(cgroup, '\0'); region && slash; slash = strrchr(cgroup, '/')) {
        *slash = '\0';
        cap = lower_limit(cap, dmem_limit_of(pool, cgroup, region));
    }
    return cap;
}

static void keep_own_shares(const struct info *info, struct budget *budget)
{
    size_t kept = 0;

    EACH (share, budget->shares, budget->n_shares)
        EACH (grant, info->grants, info->n_grants)
            if (streq(grant->id, share->lease->id))
                budget->shares[kept++] = *share;
    budget->n_shares = kept;
}

/* The watch asks the driver anyway while there is a share. */
static bool may_ask_driver(const struct info *info, const struct status *status)
{
    EACH (grant, info->grants, info->n_grants)
        EACH (held, grant->gres, grant->n_gres)
            if (held->share)
                return true;
    return !drivers_wake_gpus(status->drivers) && !status->drivers->silence;
}

static void find_budgets(struct cli *cli, struct view *view, struct info *info)
{
    struct status status = {0};
    bool any = false;

    info->rules = share_rules_of(view);
    info->gpus = pool_alloc(cli->pool, info->gres.n, sizeof(*info->gpus));
    EACH (gres, info->gres.at, info->gres.n)
        any |= gres->memory > 0;
    if (!any)
        return;
    if (status_read(cli, view, &status) < 0) {
        cli_say("the GPUs' memory is left out: %s", cli->error.text);
        return;
    }
    if (may_ask_driver(info, &status))
        status_ask_usage(cli, /* wakes_no_gpu = */ true, &status);

    const struct budget *budgets = status_budgets(cli->pool, &status);
    for (size_t i = 0; i < info->gres.n; i++) {
        const struct gres *gres = &info->gres.at[i];
        int position = inventory_position(&view->inventory, gres);
        if (position < 0)
            continue;
        info->gpus[i] =
            (struct info_gpu){budgets[position], read_cap(cli->pool, info, gres->region)};
        keep_own_shares(info, &info->gpus[i].budget);
    }
}

static json_t *describe_gres(const struct info *info)
{
    json_t *list = json_array();

    for (size_t i = 0; i < info->gres.n; i++) {
        json_t *entry = json_gres(&info->gres.at[i]);
        json_t *memory = json_budget(info->rules, &info->gpus[i].budget);
        if (!json_is_null(memory))
            json_put(memory, "dmem_max", json_amount(info->gpus[i].cap));
        json_put(entry, "gpu_memory", memory);
        json_push(list, entry);
    }
    return list;
}

static json_t *describe_hidings(struct pool *pool, const struct info *info)
{
    json_t *list = json_array();

    EACH (hiding, info->hidings.at, info->hidings.n) {
        json_t *entry = json_object();
        json_put(entry, "variable", json_text(hiding->variable));
        json_put(entry, "value", json_text(hiding->value));
        json_put(entry, "gpus", json_ids(&hiding->gpus));
        json_put(entry, "fix", json_text(cure_of(pool, info, hiding)));
        json_push(list, entry);
    }
    return list;
}

static void print_json(struct pool *pool, const struct info *info)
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
    json_put(object, "gres", describe_gres(info));
    json_put(object, "files", files);
    json_put(object, "hidden", describe_hidings(pool, info));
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

static const char *describe_use(struct pool *pool, int64_t used)
{
    return used < 0 ? "" : pool_printf(pool, ", %s used", format_figure(pool, used));
}

static void add_gpu(struct screen *screen, const struct info_gpu *gpu)
{
    const struct budget *budget = &gpu->budget;
    struct pool *pool = screen->text.pool;

    add_fact(screen, pool_printf(pool, "GPU %d", budget->gpu->index), PLAIN,
             pool_printf(pool, "%s: %s leased%s, %s free; shares kept by: %s",
                         format_figure(pool, budget->size), format_figure(pool, budget->leased),
                         describe_use(pool, budget->used), format_figure(pool, budget->free),
                         way_names[budget->way]));
    EACH (share, budget->shares, budget->n_shares) {
        add_fact(screen, "  Share", share->over ? RED : GREEN,
                 pool_printf(pool, "%s for %s: a limit of %s%s%s", format_figure(pool, share->size),
                             share->lease->id, format_figure(pool, share->limit),
                             describe_use(pool, share->used),
                             share->over ? ", which is over" : ""));
        add_fact(screen, "  Kept", share->way == budget->way ? PLAIN : YELLOW,
                 way_words[share->way]);
    }
    if (gpu->cap)
        add_fact(
            screen, "  Cap", PLAIN,
            pool_printf(pool, "%s in dmem.max%s", format_size(pool, gpu->cap),
                        budget->way == WAY_SCHEDULER ? ", which is the scheduler's limit" : ""));
}

static void add_hiding(struct screen *screen, const struct info *info, const struct hiding *hiding)
{
    struct pool *pool = screen->text.pool;

    add_fact(screen, "Hidden", YELLOW,
             pool_printf(pool, "gpu %s, by %s=%.200s%s", idset_format(pool, &hiding->gpus),
                         hiding->variable, hiding->value,
                         hiding->counts_wrongly ? ", which counts the GPUs that open from 0" : ""));
    add_fact(screen, "  Fix", PLAIN, cure_of(pool, info, hiding));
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
    EACH (hiding, info->hidings.at, info->hidings.n)
        add_hiding(&screen, info, hiding);
    EACH (gpu, info->gpus, info->gres.n)
        if (gpu->budget.size)
            add_gpu(&screen, gpu);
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
    find_hidings(cli->pool, &info);
    find_budgets(cli, &view, &info);
    if (cli->json)
        print_json(cli->pool, &info);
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
        "much memory it may use, and names the grants behind them. For each GPU it gives the\n"
        "memory that is leased, used and free, your shares, and what keeps them. It wakes no GPU\n"
        "unless you have a share. It names a variable such as CUDA_VISIBLE_DEVICES that hides a\n"
        "GPU from programs.\n\n"
        "  --json   print JSON\n\n"
        "Example:\n"
        "  gres run -G1 -- gres info\n",
    .reports = true,
    .run = run_info,
};
