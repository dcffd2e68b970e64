/* What stands in for the system on the fake node. The Makefile wraps each function defined here. */
#include "tests/unit/fake/node.h"

#include <fcntl.h>
#include <shadow.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "launcher/holders/open_files.h"
#include "launcher/inventory/devices.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/runs/cron_rules.h"
#include "launcher/state/lasting.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/child.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/unit.h"
#include "pam_gres/policy/account.h"

#define EACH_ALIVE(process) \
    EACH (process, fake.processes, fake.n_processes) \
        if (process->alive)

FAKE(int, clock_gettime)(clockid_t clock, struct timespec *ret)
{
    int64_t usec = fake.monotonic + (clock == CLOCK_MONOTONIC ? 0 : fake.epoch);

    *ret = (struct timespec){usec / USEC_PER_SEC, usec % USEC_PER_SEC * 1000};
    return 0;
}

FAKE(time_t, time)(time_t *ret)
{
    assert_null(ret);
    return (fake.monotonic + fake.epoch) / USEC_PER_SEC;
}

FAKE(int, usleep)(useconds_t usec)
{
    fake.monotonic += usec;
    return 0;
}

static struct fake_unit *unit_named(const char *name)
{
    EACH (unit, fake.units, fake.n_units)
        if (streq(unit->name, name))
            return unit;

    struct fake_unit *unit = PUSH(scratch, fake.units, fake.n_units);
    unit->name = pool_strdup(scratch, name);
    return unit;
}

static struct fake_process *process_of(pid_t pid)
{
    EACH_ALIVE (process)
        if (process->pid == pid)
            return process;
    return NULL;
}

static void deliver(struct fake_process *process, int signal)
{
    if (signal != SIGCONT)
        process->signals = format("%s%s ", or_else(process->signals, ""), sigabbrev_np(signal));
    if (!process->unkillable &&
        (signal == SIGKILL || signal == SIGHUP || (signal == SIGTERM && !process->ignores_sigterm)))
        process->alive = false;
}

static int signal_unit(const char *unit, int signal)
{
    EACH_ALIVE (process)
        if (strstr(format("%s/", process->cgroup), format("/%s/", unit)))
            deliver(process, signal);
    return 0;
}

/* As systemd: each device list makes a new filter, and a filter that fails is no error. */
FAKE(int, systemd_limit)
(struct view *unused, const char *name, const struct limits *limits, unsigned which)
{
    static uint32_t last_filter;
    struct fake_unit *unit = unit_named(name);

    (void)unused;
    if ((which & LIMIT_DEVICES) && !fake.filters_do_not_take) {
        unit->limits.devices = limits->devices;
        unit->filter = limits->devices.n ? ++last_filter : 0;
    }
    if (which & LIMIT_CPUS)
        unit->limits.cpus = limits->cpus;
    if (which & LIMIT_MEMORY)
        unit->limits.memory = limits->memory;
    return 0;
}

FAKE(int, systemd_site_memory)(struct view *unused, const char *slice, int64_t *ret)
{
    (void)unused;
    *ret = unit_named(slice)->limits.memory;
    return 0;
}

FAKE(int64_t, cgroup_memory_limit)(struct pool *pool, const char *cgroup)
{
    (void)pool;
    return unit_named(basename(cgroup))->limits.memory;
}

FAKE(int64_t, cgroup_memory_in_use)(struct pool *pool, const char *cgroup)
{
    int64_t sum = 0;

    (void)pool;
    EACH_ALIVE (process)
        sum += cgroup_within(process->cgroup, cgroup) ? process->memory : 0;
    return sum;
}

FAKE(bool, systemd_has_loaded)(struct view *unused, const char *unit)
{
    (void)unused;
    return streq(unit, fake.loaded_slice);
}

FAKE(int, systemd_stop)(struct view *unused, const char *unit)
{
    (void)unused;
    return signal_unit(unit, SIGTERM);
}

FAKE(int, systemd_terminate)(struct view *unused, const char *unit)
{
    (void)unused;
    return signal_unit(unit, SIGTERM);
}

FAKE(int, systemd_start_service)(struct view *unused, const struct user_service *service)
{
    (void)unused;
    if (fake_worker_is_dead())
        return -EIO;
    strv_add(scratch, &fake.started, pool_strdup(scratch, service->argv[2]));
    fake.loaded_slice = pool_strdup(scratch, service->unit);
    return 0;
}

FAKE(int, systemd_kill)(struct view *unused, const char *unit)
{
    (void)unused;
    return signal_unit(unit, SIGKILL);
}

FAKE(bool, cgroup_kill)(struct pool *pool, const char *cgroup)
{
    (void)pool;
    return signal_unit(basename(cgroup), SIGKILL) == 0;
}

FAKE(bool, cgroup_populated)(struct pool *pool, const char *cgroup)
{
    (void)pool;
    EACH_ALIVE (process)
        if (cgroup_within(process->cgroup, cgroup))
            return true;
    return false;
}

FAKE(int, cgroup_filter_id)
(struct pool *pool, const char *cgroup, uint32_t own, uint32_t *ret, struct error *error)
{
    assert_int_equal(own, 0);
    if (!__wrap_cgroup_populated(pool, cgroup))
        return fail(error, ENOENT, "there is no %s", cgroup);
    *ret = unit_named(basename(cgroup))->filter;
    return 0;
}

FAKE(int, cgroup_cpus)
(struct pool *pool, const char *cgroup, struct idset *ret, struct error *error)
{
    (void)pool, (void)error;
    *ret = fake.cpusets_do_not_take ? ids("0-7") : unit_named(basename(cgroup))->limits.cpus;
    return 0;
}

FAKE(int, cgroup_children)(struct pool *pool, const char *cgroup, struct strv *names)
{
    EACH_ALIVE (process) {
        const char *below = after_prefix(process->cgroup, format("%s/", cgroup));
        if (below)
            strv_add_new(pool, names, pool_strndup(pool, below, strcspn(below, "/")));
    }
    return 0;
}

FAKE(int, pids_in_cgroup)
(struct pool *pool, const char *cgroup, const struct strv *except, struct pids *pids)
{
    EACH_ALIVE (process)
        if (cgroup_within(process->cgroup, cgroup) &&
            (streq(process->cgroup, cgroup) || !strv_has(except, process->cgroup)))
            *PUSH(pool, pids->at, pids->n) = process->pid;
    return 0;
}

FAKE(int, pids_all)(struct pool *pool, struct pids *pids)
{
    return __wrap_pids_in_cgroup(pool, "", &(struct strv){0}, pids);
}

FAKE(const char *, cgroup_of_process)(struct pool *pool, pid_t pid)
{
    (void)pool;
    return process_of(pid) ? process_of(pid)->cgroup : NULL;
}

FAKE(int, process_load)(pid_t pid, struct process *ret)
{
    if (!process_of(pid))
        return -ENOENT;
    *ret = (struct process){.id = {pid, 1},
                            .parent = process_of(pid)->parent,
                            .stopped = process_of(pid)->stopped,
                            .controls_jobs = process_of(pid)->ignores_sigterm,
                            .terminal = process_of(pid)->terminal};
    (void)snprintf(ret->name, sizeof(ret->name), "%.15s", or_else(process_of(pid)->name, "python"));
    return 0;
}

FAKE(bool, process_read)(pid_t pid, struct process *ret)
{
    return __wrap_process_load(pid, ret) >= 0;
}

FAKE(int64_t, cgroup_cpu_time)(struct pool *pool, const char *cgroup)
{
    int64_t sum = 0;

    (void)pool;
    EACH_ALIVE (process)
        sum += cgroup_within(process->cgroup, cgroup) ? process->cpu : 0;
    return sum;
}

FAKE(bool, device_is_missing)(const char *path)
{
    return streq(path, fake.missing);
}

static struct drivers answer(struct pool *pool)
{
    struct drivers drivers = {.asked = fake.monotonic, .fault = fake.fault};

    EACH (gres, view->inventory.gres.at, fake.driver ? view->inventory.gres.n : 0) {
        const char *file = gres->files.n ? gres->files.at[gres->files.n - 1] : NULL;
        if (gres_is_gpu(gres) && !gres_is_shared(gres))
            *PUSH(pool, drivers.gpus, drivers.n_gpus) =
                (struct driver_gpu){.file = file,
                                    .is_slice = gres_is_slice(gres),
                                    .load = fake.load,
                                    .memory_total = fake.gpu_size,
                                    .size = fake.gpu_size,
                                    .usable = fake.gpu_size,
                                    .has_figures = true,
                                    .lists = true,
                                    .orphaned = streq(file, fake.orphaned),
                                    .lost = streq(file, fake.lost),
                                    .sickness = streq(file, fake.sick) ? "it needs a reset" : NULL};
    }
    EACH_ALIVE (process)
        if (process->context && fake.driver)
            drivers_add_context(
                pool, &drivers,
                (struct gpu_context){process->context, .pid = process->pid,
                                     .memory = process->gpu_memory,
                                     .only_draws = process->pid == fake.graphics_only});
    EACH (gpu, drivers.gpus, drivers.n_gpus)
        EACH (context, drivers.contexts, drivers.n_contexts)
            gpu->memory_used += streq(context->file, gpu->file) ? context->memory : 0;
    if (fake.driver == DRIVER_HANGS) {
        drivers_keep_identities(&drivers);
        drivers.silence = "the GPU driver has not answered";
        drivers.hangs = fake.hangs_for_good;
    }
    if (fake.fault)
        drivers_keep_identities(&drivers);
    return drivers;
}

FAKE(struct drivers, drivers_ask)(struct pool *pool, struct driver_question question)
{
    (void)question;
    fake.questions++;
    return answer(pool);
}

FAKE(struct drivers, drivers_recall)(struct pool *pool, const char *state)
{
    struct drivers drivers = answer(pool);

    (void)state;
    drivers_keep_identities(&drivers);
    return drivers;
}

FAKE(const char *, process_program)(struct pool *pool, const struct process *process)
{
    (void)pool;
    return process_of(process->id.pid)->runs_roots_program ? process->name : NULL;
}

FAKE(struct strv, process_words)(struct pool *pool, pid_t pid, const char *file)
{
    return split(pool, process_of(pid) && streq(file, "environ") ? process_of(pid)->variable : NULL,
                 " ");
}

FAKE(uid_t, process_owner)(pid_t pid)
{
    const char *slice =
        process_of(pid) ? after_prefix(process_of(pid)->cgroup, "/user.slice/user-") : NULL;
    return slice ? (uid_t)strtoul(slice, NULL, 10) : process_of(pid) ? process_of(pid)->uid : 0;
}

FAKE(bool, process_alive)(struct process_id id)
{
    return process_of(id.pid);
}

FAKE(bool, process_exists)(pid_t pid)
{
    return process_of(pid);
}

FAKE(bool, process_send)(struct process_id id, int signal)
{
    struct fake_process *process = process_of(id.pid);

    if (process)
        deliver(process, signal);
    return process;
}

FAKE(bool, process_uid)(pid_t pid, uid_t *ret, bool *ret_only)
{
    if (process_of(pid)) {
        *ret = process_of(pid)->uid;
        *ret_only = true;
    }
    return process_of(pid);
}

FAKE(int, search_process)
(const struct search *search, pid_t pid, struct depth depth, struct strv *files)
{
    struct fake_process *process = process_of(pid);
    void (*meanwhile)(void) = fake.during_search;

    fake.during_search = NULL;
    if (meanwhile)
        meanwhile();
    process->searches++;
    if (process->huge && depth.most_descriptors < SIZE_MAX)
        return -E2BIG;
    if (process->huge)
        fake.monotonic = max_of(fake.monotonic, search->deadline + 1);
    if (fake.monotonic > search->deadline || process->unreadable)
        return process->unreadable ? -process->unreadable : -ETIMEDOUT;
    EACH (file, search->files, search->n_files)
        if (strv_has(&process->numbers, format("/dev/char/%u:%u", major(file->status.st_rdev),
                                               minor(file->status.st_rdev))))
            strv_add_new(search->pool, files, file->path);
    return 0;
}

/* The fake node's files need not exist, and a real one of the same name is none of its business. */
FAKE(void, search_add_file)(struct search *search, const struct node *node, const char *path)
{
    search_add_number(search, node_find_device(node, path));
}

FAKE(int, account_by_uid)(struct pool *pool, uid_t uid, struct account *ret, struct error *error)
{
    (void)pool;
    assert_false(fake.name_service_hangs);
    if (uid < ANA || uid > CY || !fake.names[uid - ANA])
        return fail(error, ENOENT, "there is no user with uid %u", uid);
    *ret = (struct account){fake.names[uid - ANA], "/bin/sh", uid, uid};
    return 0;
}

FAKE(int, account_by_name)
(struct pool *pool, const char *name, struct account *ret, struct error *error)
{
    uid_t uid = ANA;

    while (uid <= CY && !streq(fake.names[uid - ANA], name))
        uid++;
    return __wrap_account_by_uid(pool, uid, ret, error);
}

FAKE(struct spwd *, getspnam)(const char *name)
{
    static struct spwd expired = {.sp_expire = 1};

    return fake.account_has_expired && streq(name, "ana") ? &expired : NULL;
}

FAKE(bool, cron_rules_say_expired)(struct pool *pool, const char *user)
{
    (void)pool, (void)user;
    return false;
}

/* In this process, which has the fake node. */
FAKE(int, child_run)
(struct pool *pool, const char *name, const char *(*run)(void *data), void *data, int64_t deadline,
 const char **ret, struct error *error)
{
    (void)name, (void)deadline, (void)error;
    *ret = pool_strdup(pool, run(data));
    return 0;
}

FAKE(bool, uid_is_local)(uid_t uid)
{
    return uid == 0 ? !fake.passwd_is_empty : fake.accounts_are_local && fake.names[uid - ANA];
}

FAKE(PRINTF(1) void, log_problem)(const char *template, ...)
{
    va_list args;

    va_start(args, template);
    text_add(&fake.journal, "%s\n", pool_vprintf(scratch, template, args));
    va_end(args);
}

FAKE(PRINTF(3) int, journal_event)
(struct pool *pool, const struct event *event, const char *template, ...)
{
    va_list args;

    va_start(args, template);
    text_add(&fake.journal, "%s: %s\n", event->name, pool_vprintf(pool, template, args));
    va_end(args);
    if (!event->grant || fake_worker_is_dead())
        return 0;
    struct logged *logged = PUSH(scratch, fake.logged, fake.n_logged);
    *logged = (struct logged){event->name, event->cause, boot_id(scratch), time(NULL),
                              history_entry_of(scratch, event->grant, 0)};
    logged->entry.reason = event->reason ? pool_strdup(scratch, event->reason) : NULL;
    logged->entry.status = event->status;
    return 0;
}
