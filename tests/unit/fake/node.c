/* Sets the fake node up, and looks at it. */
#include "tests/unit/fake/node.h"

#include <limits.h>
#include <stdio.h>
#include <time.h>

#include "launcher/allocate/allocate.h"
#include "launcher/fence/fence.h"
#include "launcher/fence/granting.h"
#include "launcher/inventory/devices.h"
#include "launcher/inventory/keeping.h"
#include "launcher/leases/queue.h"
#include "launcher/leases/request.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/renew_terms.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/unit.h"

#define FIRST_PID 5000000 /* above any real one */

struct fake_node fake;
struct view *const view = &fake.view;

void fake_change_inventory(const char *gres_conf, const char *topology)
{
    struct node *node = &view->node;

    view->inventory = inventory_of(gres_conf, topology);
    struct strv files = inventory_files(scratch, &view->inventory);
    EACH_STRING (file, files) {
        const char *number = format("/dev/char/195:%zu", node->n_devices);
        if (!node_find_device(node, *file))
            *PUSH(scratch, node->devices, node->n_devices) =
                (struct device){.path = *file, .number = number};
    }
}

void fake_boot(const char *gres_conf, const char *policy)
{
    struct timespec now;

    assert_int_equal(timespec_get(&now, TIME_UTC), TIME_UTC);
    fake = (struct fake_node){
        .view = {.pool = scratch,
                 .store = {scratch, format("%s/state", getcwd((char[PATH_MAX]){0}, PATH_MAX))},
                 .lasting = format("%s/lasting", getcwd((char[PATH_MAX]){0}, PATH_MAX)),
                 .node = {.name = "n1",
                          .set_up = true,
                          .has_inventory = true,
                          .shared_cpus = ids("0-7"),
                          .open_devices = split(scratch, "char-1", ",")}},
        .monotonic = 1000 * USEC_PER_SEC,
        .epoch = (now.tv_sec - 1000) * USEC_PER_SEC,
        .names = {"ana", "ben", "cy"},
        .accounts_are_local = true,
        .journal.pool = scratch,
    };
    put_file("state/users/.keep", "");
    put_file("state/queue/.keep", "");
    expect_ok(policy_of(policy, &view->policy));
    fake_change_inventory(gres_conf, "pack:2 core:2 pu:2");
}

void fake_size_gpus(int64_t bytes)
{
    fake.driver = DRIVER_ANSWERS;
    fake.gpu_size = bytes;
    struct drivers drivers = drivers_recall(scratch, view->store.directory);
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n)
        gres_find_keeping(scratch, &drivers, &(struct controllers){0}, gres);
    view->inventory.identity = drivers_identity(scratch, &drivers);
}

void fake_wait(int64_t seconds)
{
    fake.monotonic += seconds * USEC_PER_SEC;
}

struct fake_process *fake_start(uid_t uid, const char *unit, const char *files)
{
    assert_true(fake.n_processes < ARRAY_SIZE(fake.processes));
    struct fake_process *process = &fake.processes[fake.n_processes++];
    struct strv paths = split(scratch, files, ",");

    *process = (struct fake_process){.pid = FIRST_PID + (pid_t)fake.n_processes,
                                     .cgroup = uid ? cgroup_of_user(scratch, uid, unit)
                                                   : format("/system.slice/%s", unit),
                                     .uid = uid,
                                     .alive = true};
    EACH_STRING (path, paths)
        strv_add(scratch, &process->numbers, node_find_device(&view->node, *path)->number);
    return process;
}

struct fake_process *fake_enter(uid_t uid, struct scope scope, const char *grants,
                                const char *files)
{
    scope.grants = split(scratch, grants, ",");
    EACH_STRING (id, scope.grants) {
        struct grant grant = recorded(uid, *id);
        grant_add_files(scratch, &grant, &scope.files);
        idset_merge(&scope.cpus, &grant.cpus);
    }
    expect_ok(store_save_scope(&view->store, uid, &scope, &problem));
    return fake_start(uid, scope.unit, files);
}

struct grant fake_grant(uid_t uid, const char *id, const char *positions, const char *cpus)
{
    struct grant grant = {.id = id,
                          .uid = uid,
                          .user = fake.names[uid - ANA],
                          .cpus = ids(cpus),
                          .source = view->node.source,
                          .kind = has_leases(view->node.source) ? GRANT_RESERVATION : GRANT_JOB};
    struct idset taken = ids(positions);

    EACH_ID (position, &taken)
        grant_take(scratch, &grant, &view->inventory.gres.at[position], 1);
    if (grant.kind != GRANT_JOB)
        lease_start_clock(&grant, 0);
    assert_true(granting_add(view, &(struct all_records){0}, &grant) >= 0);
    assert_true(terms_renew(view, uid) >= 0 && fence_sync(view, uid, 0) >= 0);
    return recorded(uid, id);
}

const char *fake_reserve(uid_t uid, struct request request)
{
    struct lease_request asked = {
        .ticket = {.uid = uid,
                   .user = fake.names[uid - ANA],
                   .kind = GRANT_RESERVATION,
                   .request = request,
                   .quota = setting_text(&view->policy.everyone, SET_MAX_GRES),
                   .asker = {fake_start(0, "asker.scope", NULL)->pid, 1},
                   .idle_time = view->policy.everyone.of[SET_IDLE_TIME].value,
                   .idle_load = (int)view->policy.everyone.of[SET_IDLE_LOAD].value},
        .settings = view->policy.everyone};
    struct ticket ticket;

    assert_true(terms_renew(view, uid) >= 0);
    view->drivers = (struct drivers){0}; /* as in a new worker */
    queue_ask_drivers(view, &request);
    if (lease_request(view, &asked) < 0 || fence_sync(view, uid, 0) < 0) {
        problem = view->error;
        return NULL;
    }
    if (asked.lease.id)
        return format("%s: %s", asked.lease.id, grant_describe_gres(scratch, &asked.lease));
    expect_ok(ticket_load(&view->store, asked.waiting_as, &ticket, &problem));
    return format("%s waits for %s", ticket.id,
                  ticket.fits_until ? ticket_describe_wait(scratch, &ticket, time(NULL))
                                    : ticket.waits_for);
}

void fake_reboot(void)
{
    assert_int_equal(rename("state", format("state.%d", ++fake.boots)), 0);
    put_file("state/users/.keep", "");
    put_file("state/queue/.keep", "");
    fake.n_processes = fake.n_units = 0;
    fake.epoch += fake.monotonic;
    fake.monotonic = 60 * USEC_PER_SEC;
}

const char *limits_of(const char *name)
{
    struct text text = {.pool = scratch};

    EACH (unit, fake.units, fake.n_units) {
        if (!streq(unit->name, name) || !unit->limits.devices.n)
            continue;
        EACH (device, view->node.devices, view->node.n_devices)
            if (strv_has(&unit->limits.devices, device->number))
                text_add(&text, "%s ", device->path);
        text_add(&text, "@%s", ids_text(unit->limits.cpus));
    }
    return text.length ? text_get(&text) : "open";
}

const char *fence_of(uid_t uid)
{
    return limits_of(unit_slice_name(scratch, uid));
}

struct grant recorded(uid_t uid, const char *id)
{
    struct grant grant;
    return store_load_grant(&view->store, uid, id, &grant, &problem) < 0 ? (struct grant){0}
                                                                         : grant;
}

const char *all_grants(void)
{
    struct all_records records;
    struct strv each = {0};

    expect_ok(all_records_load(&view->store, &records, &problem));
    EACH_GRANT (grant, &records)
        strv_add(scratch, &each, format("%s:%s", grant->id, grant_state_names[grant->state]));
    strv_sort(&each);
    return strv_join(scratch, &each, " ");
}
