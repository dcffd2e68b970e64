#include "launcher/broker/survey.h"

#include "launcher/broker/books.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/log.h"
#include "launcher/broker/systemd.h"
#include "launcher/inventory/devices.h"
#include "launcher/sched/cores.h"
#include "launcher/setup/pam_files.h"
#include "pam_gres/confine/cgroup.h"

/* `slurmd -G` initialises every GPU. */
#define INVENTORY_PATIENCE (45 * USEC_PER_SEC)
#define SLOW_SURVEY (3 * USEC_PER_SEC)

struct ledger survey_ledger(struct broker *broker, const struct census *census)
{
    struct ledger ledger = ledger_new(broker->pool, &broker->inventory);

    ledger.kept = cores_kept(&broker->inventory, &broker->policy.everyone.of[SET_SHARED_CORES]);
    EACH_GRANT (grant, census)
        ledger_book(&ledger, grant);
    return ledger;
}

static void set_shared_cpus(struct broker *broker, const struct census *census, struct node *node)
{
    if (broker->policy_problem || !node->surveyed)
        return;

    struct ledger ledger = survey_ledger(broker, census);
    struct idset cores = cores_shared(&ledger, node->source);
    node->shared_cpus = topology_cpus_of(&broker->inventory.topology, &cores);
}

/* Others notice a new inventory by the node record, so `always` replaces an equal one too. */
static int save_node(struct broker *broker, const struct node *node, bool always)
{
    const char *path = broker_path(broker, "node");
    struct text body = {.pool = broker->pool};
    struct stat status;
    struct file old;

    broker->node = *node;
    node_write(&body, node);
    if (!always && file_read_trusted(broker->pool, path, &old, &broker->error) >= 0 &&
        streq(old.data, record_seal(&body)))
        return 0;

    int r = record_save(path, &body, &broker->error);
    if (r >= 0 && stat(path, &status) == 0)
        broker->node_stamp = file_stamp(&status);
    return r;
}

int survey_shared_cores(struct broker *broker, const struct census *census)
{
    struct node node = broker->node;

    set_shared_cpus(broker, census, &node);
    return idset_equal(&node.shared_cpus, &broker->node.shared_cpus)
               ? 0
               : save_node(broker, &node, false);
}

static void take_policy(struct broker *broker, struct node *node)
{
    const struct settings *settings = &broker->policy.everyone;
    struct toolbox tools = broker_source(broker, 0).tools;

    /* A typo must not switch the scheduler or the mode under those who are working. */
    if (broker->policy_problem && node->name)
        return;
    node->source = source_choose(broker->pool, &tools, settings->of[SET_SCHEDULER].value);
    node->audit = settings->of[SET_MODE].value == MODE_AUDIT;
    node->policy_stamp = broker->policy.stamp;
}

static int check_host(struct broker *broker, struct node *node, bool force)
{
    int r = cgroup_check_version(&broker->error);

    if (r >= 0 && (force || !node->systemd_version))
        r = systemd_version(broker, &node->systemd_version);
    if (r >= 0 && node->systemd_version < OLDEST_SYSTEMD)
        return fail(&broker->error, ENOTSUP, "systemd %d is too old; pam_gres needs %d or later",
                    node->systemd_version, OLDEST_SYSTEMD);
    return r;
}

static bool inventory_is_current(struct broker *broker, const struct node *node)
{
    const struct inventory *inventory = &broker->inventory;
    const char *named = setting_text(&broker->policy.everyone, SET_SLURM_CONF);

    return node->surveyed && !broker->node.problem && node->source == broker->node.source &&
           (!named || node->source != SOURCE_SLURM || streq(named, inventory->slurm_conf_path)) &&
           inventory->stamp == inventory_stamp(broker->pool, &inventory->inputs);
}

/*
 * A file that was replaced while it was being read must not pass for the one that was read.
 * `before` is what the old inventory's inputs were when the reading began.
 */
static void settle_stamp(struct broker *broker, uint32_t before, struct inventory *fresh)
{
    uint32_t built = fresh->stamp;
    struct strv read = fresh->inputs;

    /* slurmd --systemd writes no pid file, but gets a new runtime directory at each start. */
    if (fresh->slurm_conf_path)
        strv_add(broker->pool, &fresh->inputs, "/run/slurm");
    fresh->stamp = inventory_stamp(broker->pool, &fresh->inputs);
    if (inventory_stamp(broker->pool, &read) != built ||
        inventory_stamp(broker->pool, &broker->inventory.inputs) != before)
        fresh->stamp = 0;
}

/* Returns 1 if the inventory is new. */
static int renew_inventory(struct broker *broker, struct node *node, bool force)
{
    struct inventory_query query = {.slurm = node->source == SOURCE_SLURM,
                                    .tools = broker_source(broker, INVENTORY_PATIENCE).tools};
    struct inventory fresh;

    if (broker->policy_problem && node->surveyed)
        return broker->node.problem ? fail(&broker->error, EINVAL, "%s", broker->node.problem) : 0;
    if (!force && inventory_is_current(broker, node))
        return 0;

    query.tools.slurm_conf = setting_text(&broker->policy.everyone, SET_SLURM_CONF);
    uint32_t before = inventory_stamp(broker->pool, &broker->inventory.inputs);
    int r = inventory_build(broker->pool, &query, &fresh, &broker->error);
    if (r >= 0)
        settle_stamp(broker, before, &fresh);
    /* Known jobs keep working while Slurm's configuration is away, as on a configless node. */
    if (r == -ENOENT && query.slurm && node->surveyed && broker->inventory.slurm_conf_path &&
        access(broker->inventory.slurm_conf_path, F_OK) < 0)
        return 0;
    if (r >= 0)
        r = inventory_save(broker->pool, broker->store.directory, &fresh, &broker->error);
    if (r < 0) {
        EACH_STRING (input, fresh.inputs)
            strv_add_new(broker->pool, &broker->inventory.inputs, *input);
        return r;
    }
    broker->inventory = fresh;
    node->name = fresh.node;
    node->surveyed = true;
    node->slurm_confines = fresh.slurm_confines;
    return 1;
}

static void list_devices(struct broker *broker, struct node *node)
{
    struct strv guarded = inventory_files(broker->pool, &broker->inventory);

    /* Its major has to be in the list before the first CUDA program loads it. */
    if (nvidia_lacks_uvm(broker->pool))
        (void)systemd_start(broker, "modprobe@nvidia_uvm.service");
    nvidia_create_devices(broker->pool, &guarded);

    struct device_survey survey = devices_survey(broker->pool, &guarded);
    devices_compute(broker->pool, &survey, &guarded, node);
}

/* Capability numbers are positional: after MIG changes, a slice's files can be another's. */
static bool update_withheld(const struct inventory *inventory, struct grant *grant)
{
    bool changed = false;

    EACH (gres, grant->gres, grant->n_gres) {
        int position = inventory_position(inventory, gres);
        const char *uuid = position < 0 ? NULL : inventory->gres.at[position].uuid;
        bool moved = position < 0 || (uuid && gres->uuid && !streq(uuid, gres->uuid));
        bool withheld = gres_is_slice(gres) && moved;
        changed |= withheld != gres->withheld;
        gres->withheld = withheld;
    }
    return changed;
}

static void withhold_changed_slices(struct broker *broker, const struct census *census)
{
    EACH_GRANT (grant, census) {
        if (!update_withheld(&broker->inventory, grant))
            continue;
        AUTO_FD int lock = grant_lock(broker, grant);
        if (lock >= 0 && update_withheld(&broker->inventory, grant) &&
            store_save_grant(&broker->store, grant, &broker->error) >= 0)
            log_problem("MIG was changed under %s %s of %s, which now has %s", grant_noun(grant),
                        grant->id, grant->user, grant_describe_gres(broker->pool, grant));
    }
}

static bool has_withheld_slice(const struct holdings *holdings)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        EACH (gres, grant->gres, grant->n_gres)
            if (gres->withheld)
                return true;
    return false;
}

/* Under LOCK_NODE, so that a slice leaves its old fence before anyone can book it again. */
static void fence_off_withheld_slices(struct broker *broker, const struct census *census)
{
    EACH (holdings, census->users, census->n_users)
        if (has_withheld_slice(holdings) && fence_sync(broker, holdings->uid, 0) < 0)
            log_problem("the fence of uid %u: %s", holdings->uid, broker->error.text);
}

static int publish_node(struct broker *broker, struct node *node, bool new_inventory)
{
    struct census census;
    bool counted = census_load(&broker->store, &census, &broker->error) >= 0;

    if (counted)
        set_shared_cpus(broker, &census, node);
    if (counted && new_inventory)
        withhold_changed_slices(broker, &census);
    int r = save_node(broker, node, new_inventory || !broker->node_stamp);
    if (r >= 0 && counted && new_inventory)
        fence_off_withheld_slices(broker, &census);
    return r;
}

static int utc_offset(void)
{
    time_t now = time(NULL);
    struct tm local;

    tzset();
    return localtime_r(&now, &local) ? (int)local.tm_gmtoff : 0;
}

int survey_node(struct broker *broker, bool force)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_NODE, 0);

    if (lock < 0)
        return lock;
    broker_refresh(broker);

    struct pam_use use = pam_files_inspect(broker->pool);
    struct node node = broker->node;
    take_policy(broker, &node);
    node.name = or_else(node.name, short_hostname(broker->pool));
    node.set_up = use.set_up;
    node.exempt_groups = use.exempt_groups;
    node.utc_offset = utc_offset();

    int64_t began = monotonic_usec();
    int renewed = check_host(broker, &node, force);
    if (renewed >= 0)
        renewed = renew_inventory(broker, &node, force);
    node.problem = renewed < 0 ? pool_strdup(broker->pool, broker->error.text) : NULL;
    /* A hanging driver must not keep the lock taken by one request after another. */
    int64_t took = monotonic_usec() - began;
    node.retry_after = node.problem && took > SLOW_SURVEY ? began + 10 * took : 0;
    if (node.problem && !streq(node.problem, broker->node.problem))
        log_problem("%s", node.problem);
    if (node.surveyed)
        list_devices(broker, &node);

    return publish_node(broker, &node, renewed > 0);
}

int survey_if_changed(struct broker *broker)
{
    /* broker_open() has already retried a survey that failed, unless it is too slow for that. */
    if (broker->node.problem || inventory_is_current(broker, &broker->node))
        return 0;

    int r = survey_node(broker, false);
    return r == -ENOSPC ? 0 : r;
}
