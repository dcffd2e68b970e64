#include "launcher/node/refresh_node.h"

#include "launcher/allocate/pick_cores.h"
#include "launcher/inventory/devices.h"
#include "launcher/node/follow_hardware.h"
#include "launcher/node/renew_inventory.h"
#include "launcher/pamfiles/pam_files.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/privacy.h"
#include "launcher/records/systemd.h"
#include "launcher/state/drains.h"
#include "launcher/util/systemd_version.h"
#include "pam_gres/confine/cgroup.h"

#define SLOW_INVENTORY (3 * USEC_PER_SEC)

static void set_shared_cpus(struct view *view, const struct all_records *records, struct node *node)
{
    if (view->policy_problem || !node->has_inventory)
        return;

    struct ledger ledger = ledger_of_records(view, records);
    struct idset cores = cores_shared(&ledger, node->source);
    node->shared_cpus = topology_cpus_of(&view->inventory.topology, &cores);
}

/*
 * Other processes notice a new inventory by a new node record, so `always` writes the record even
 * if it is unchanged.
 */
static int save_node(struct view *view, const struct node *node, bool always)
{
    const char *path = state_path(view, "node");
    struct text body = {.pool = view->pool};
    struct stat status;
    struct file old;

    view->node = *node;
    node_write(&body, node);
    if (!always && file_read_trusted(view->pool, path, &old, &view->error) >= 0 &&
        streq(old.data, record_seal(&body)))
        return 0;

    int r = record_save(path, &body, &view->error);
    if (r >= 0 && stat(path, &status) == 0)
        view->node_stamp = file_stamp(&status);
    return r;
}

int node_refresh_shared_cores(struct view *view, const struct all_records *records)
{
    struct node node = view->node;

    set_shared_cpus(view, records, &node);
    return idset_equal(&node.shared_cpus, &view->node.shared_cpus) ? 0
                                                                   : save_node(view, &node, false);
}

static void take_policy(struct view *view, struct node *node)
{
    const struct settings *settings = &view->policy.everyone;
    struct toolbox tools = view_scheduler_context(view, 0).tools;

    /* A typo in the policy must not switch the scheduler or the mode while users are working. */
    if (view->policy_problem && node->name)
        return;
    node->source = scheduler_choose(view->pool, &tools, settings->of[SET_SCHEDULER].value);
    node->audit = settings->of[SET_MODE].value == MODE_AUDIT;
    node->policy_stamp = view->policy.stamp;
}

static int check_host(struct view *view, struct node *node, bool force)
{
    int r = cgroup_check_version(&view->error);

    if (r >= 0 && (force || !node->systemd_version))
        r = systemd_version(&node->systemd_version, &view->error);
    if (r >= 0 && node->systemd_version < OLDEST_SYSTEMD)
        return fail(&view->error, ENOTSUP, "systemd %d is too old; pam_gres needs %d or later",
                    node->systemd_version, OLDEST_SYSTEMD);
    return r;
}

/* nvidia_uvm's major number must be in the device list before a CUDA program loads that module. */
static void create_devices(struct view *view, const struct inventory *inventory)
{
    struct strv files = inventory_files(view->pool, inventory);

    if (nvidia_lacks_uvm(view->pool))
        (void)systemd_start(view, "modprobe@nvidia_uvm.service");
    nvidia_create_devices(view->pool, &files);
}

/*
 * The files of grants and drains stay guarded under any inventory. If `records` is NULL, every file
 * that was guarded stays guarded.
 */
static void list_devices(struct view *view, const struct all_records *records, struct node *node)
{
    struct strv guarded = inventory_files(view->pool, &view->inventory);

    EACH (device, view->node.devices, records ? 0 : view->node.n_devices)
        strv_add_new(view->pool, &guarded, device->path);
    if (records)
        EACH_GRANT (grant, records)
            grant_add_files(view->pool, grant, &guarded);
    struct drains drains = drains_load(view);
    EACH (drain, drains.at, drains.n)
        strv_add_except(view->pool, &guarded, &drain->files, &guarded);
    strv_sort(&guarded);

    struct device_survey survey = devices_survey(view->pool, &guarded);
    devices_compute(view->pool, &survey, &guarded, node);

    struct strv unlisted = {0};
    strv_add_except(view->pool, &unlisted, &view->inventory.unowned, &(struct strv){0});
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n)
        for (size_t i = gres->n_named; i < gres->files.n; i++)
            strv_add_new(view->pool, &unlisted, gres->files.at[i]);
    EACH (device, node->devices, node->n_devices)
        device->unlisted = strv_has(&unlisted, device->path);
}

/* `fresh` is NULL if the inventory stays. */
static int publish_node(struct view *view, struct node *node, const struct inventory *fresh)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    struct node before = view->node;
    struct all_records records;

    if (lock < 0)
        return lock;
    if (fresh && inventory_save(view->pool, view->store.directory, fresh, &view->error) < 0) {
        node->problem = pool_strdup(view->pool, view->error.text);
    } else if (fresh) {
        if (fresh->awaits && !view->inventory.awaits)
            log_problem("%s", fresh->awaits);
        view->inventory = *fresh;
        records_follow_privacy(view);
        node->name = fresh->node;
        node->has_inventory = true;
        node->slurm_confines = fresh->slurm_confines;
        node->jobs_limit_memory = fresh->slurm_limits_memory;
        node->logins_enter_alone = fresh->slurm.logins_enter_alone;
        node->step_sockets =
            fresh->slurm_spool ? pool_printf(view->pool, "%s/%s_", fresh->slurm_spool, fresh->node)
                               : NULL;
    }
    if (node->problem && !streq(node->problem, before.problem))
        log_problem("%s", node->problem);

    bool whole = all_records_load(&view->store, &records, &view->error) >= 0;
    if (node->has_inventory)
        list_devices(view, whole ? &records : NULL, node);
    if (whole)
        set_shared_cpus(view, &records, node);
    int r = save_node(view, node, fresh || !view->node_stamp);
    if (r >= 0 && node->has_inventory)
        grants_follow_hardware(view, &before, &records);
    return r < 0 || !whole ? r : node_refresh_shared_cores(view, &records);
}

/* Unreadable PAM files must not count as files without the module, which would lift every fence. */
static void take_pam_files(struct view *view, struct node *node)
{
    struct pam_use use = pam_files_inspect(view->pool);

    node->set_up = use.set_up || (use.problem && node->set_up);
    if (use.problem) {
        log_problem("%s", use.problem);
        strv_add_except(view->pool, &use.exempt_groups, &node->exempt_groups, &(struct strv){0});
    }
    node->exempt_groups = use.exempt_groups;
}

static int utc_offset(void)
{
    time_t now = time(NULL);
    struct tm local;

    tzset();
    return localtime_r(&now, &local) ? (int)local.tm_gmtoff : 0;
}

int node_refresh(struct view *view, unsigned how)
{
    AUTO_FD int lock = lock_take(view, LOCK_INVENTORY, 0);
    struct inventory fresh = {0};

    if (lock < 0)
        return lock;
    view_reload(view);

    struct node node = view->node;
    follow_slurmd(view);
    take_policy(view, &node);
    take_pam_files(view, &node);
    node.name = or_else(node.name, short_hostname(view->pool));
    node.utc_offset = utc_offset();

    int64_t began = monotonic_usec();
    int renewed = check_host(view, &node, how & REFRESH_FORCE);
    if (renewed >= 0)
        renewed = inventory_renew(view, &node, how, &fresh);
    node.problem = renewed < 0 ? pool_strdup(view->pool, view->error.text) : NULL;
    /*
     * Delay the next try, or a hanging driver would make one request after another hold the lock.
     */
    int64_t took = monotonic_usec() - began;
    node.retry_after = node.problem && took > SLOW_INVENTORY ? began + 10 * took : 0;
    /* The input files of a failed build are watched too, so that a repair is noticed. */
    strv_add_except(view->pool, &view->inventory.inputs, &fresh.inputs, &(struct strv){0});
    create_devices(view, renewed > 0 ? &fresh : &view->inventory);
    return publish_node(view, &node, renewed > 0 ? &fresh : NULL);
}

int node_refresh_if_changed(struct view *view)
{
    /* root_open() has already retried a failed refresh, unless retry_after put that off. */
    if (view->node.problem ||
        (!view_misses_slurmd(view) && inventory_is_current(view, &view->node)))
        return 0;

    int r = node_refresh(view, 0);
    return r == -ENOSPC ? 0 : r;
}
