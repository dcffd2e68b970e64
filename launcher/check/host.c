#include "launcher/check/host.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "launcher/state/all_records.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/confine/unit.h"
#include "pam_gres/grant/protocol.h"
#include "pam_gres/policy/decision.h"

#define PATIENCE (20 * USEC_PER_SEC)
#define SELINUX_TYPE ":pam_gres_runtime_t:"

/*
 * Moves this process into a scope that may open /dev/null and not /dev/zero. It tries no cpuset:
 * turning that controller on resets the affinity of running work, on kernels before 6.2.
 */
static int confine_self(struct pool *pool, struct error *error)
{
    struct device devices[] = {{.path = "/dev/null", .number = "/dev/char/1:3"},
                               {.path = "/dev/zero", .number = "/dev/char/1:5"}};
    struct node node = {.devices = devices, .n_devices = ARRAY_SIZE(devices)};
    struct scope scope = {.grants = split(pool, "trial", ""), .files = {&devices[0].path, 1}};
    struct new_scope unit = {.description = "A trial by gres check", .pid = getpid()};
    AUTO_BUS sd_bus *bus = NULL;

    (void)scope_locate(pool, &scope, "/system.slice", unit_scope_name(pool, "check", getpid()),
                       error);
    int r = bus_connect(&bus, error);
    return r < 0 ? r : scope_start(pool, bus, &node, &scope, unit, error);
}

static const char *run_trial(void *pool)
{
    struct error error;
    return confine_self(pool, &error) < 0 ? pool_strdup(pool, error.text) : "";
}

/* systemd says yes even where the kernel cannot filter, so a child tries it. NULL if it works. */
static const char *try_confinement(struct pool *pool)
{
    const char *problem;
    struct error error;

    if (child_run(pool, "the trial", run_trial, pool, monotonic_usec() + 2 * PATIENCE, &problem,
                  &error) < 0)
        return pool_strdup(pool, error.text);
    return *problem ? problem : NULL;
}

static void inspect_kernel(struct view *view, struct host *host)
{
    struct pool *pool = view->pool;

    if (cgroup_check_version(&view->error) < 0)
        host->cgroup_problem = pool_strdup(pool, view->error.text);
    host->controllers = file_value(pool, CGROUP_ROOT "/cgroup.controllers");
    if (systemd_version(&host->systemd_version, &view->error) < 0)
        host->systemd_problem = pool_strdup(pool, view->error.text);
    host->tried = geteuid() == 0 && !host->quick && !host->cgroup_problem && !host->systemd_problem;
    if (host->tried)
        host->trial_problem = try_confinement(pool);
}

static struct selinux inspect_selinux(struct pool *pool)
{
    static const char context[] = "system_u:object_r" SELINUX_TYPE "s0";
    AUTO_FD int fd = open("/sys/fs/selinux/context", O_RDWR | O_CLOEXEC);
    struct selinux selinux = {.enforcing = streq(file_value(pool, "/sys/fs/selinux/enforce"), "1")};
    char label[256] = "";

    if (fd < 0)
        return selinux;
    /* The kernel refuses a context whose type its policy does not have. */
    selinux.lacks_module = write(fd, context, sizeof(context)) < 0 && errno == EINVAL;
    selinux.mislabelled =
        !selinux.lacks_module &&
        getxattr(STATE_DIRECTORY, "security.selinux", label, sizeof(label) - 1) > 0 &&
        !strstr(label, SELINUX_TYPE);
    return selinux;
}

static bool module_serves(struct pool *pool, const struct pam_directories *in, const char *service)
{
    struct pam_stack stack;
    struct error unread;

    (void)pam_stack_of_service(pool, in, service, "session", &stack, &unread);
    const struct pam_step *ours = pam_stack_find(&stack, PAM_MODULE);
    EACH (option, ours ? ours->line.arguments.at : NULL, ours->line.arguments.n) {
        struct strv named = split(pool, after_prefix(*option, "services="), ",");
        if (strv_has(&named, service))
            return true;
    }
    return ours && service_role(service) == ROLE_LOGIN;
}

/* OpenSSH 10.4 and later print the keys in mixed case. */
void host_read_sshd(struct pool *pool, const struct pam_directories *in, const char *settings,
                    struct host *host)
{
    struct strv lines = split(pool, settings, "\n");

    EACH_STRING (line, lines) {
        struct strv words = split(pool, *line, " ");
        if (words.n != 2)
            continue;
        host->sshd_skips_pam |= strcaseeq(words.at[0], "UsePAM") && strcaseeq(words.at[1], "no");
        if (strcaseeq(words.at[0], "PAMServiceName") && !streq(words.at[1], "sshd") &&
            !module_serves(pool, in, words.at[1]))
            host->sshd_service = words.at[1];
    }
}

static void inspect_sshd(struct pool *pool, struct host *host)
{
    struct toolbox tools = {.deadline = monotonic_usec() + PATIENCE};
    const char *settings;
    struct error unknown;

    if (geteuid() == 0 &&
        program_output(pool, &tools, ARGV("sshd", "-T"), &settings, &unknown) >= 0)
        host_read_sshd(pool, &pam_directories, settings, host);
}

static void inspect_services(struct view *view, struct host *host)
{
    AUTO_BUS sd_bus *bus = NULL;
    struct reply reply;
    int removes = 0;

    if (host->systemd_problem)
        return;
    if (!host->quick && bus_connect(&bus, &view->error) >= 0)
        (void)sd_bus_get_property_trivial(bus, "org.freedesktop.login1", "/org/freedesktop/login1",
                                          "org.freedesktop.login1.Manager", "RemoveIPC", NULL, 'b',
                                          &removes);
    host->removes_ipc = removes;
    host->tmux_moves_panes =
        access(TMUX_DROP_IN, F_OK) < 0 && program_find(view->pool, &(struct toolbox){0}, "tmux");
    inspect_sshd(view->pool, host);
    if (!host->set_up || host->before_setup)
        return;
    /* A refusal is an answer, and its cause is found here as well. */
    int r = gresd_call(view->pool, &bus, "Survey", &(struct call){0}, PATIENCE, &reply, NULL,
                       &view->error);
    host->inventory_problem = r < 0 ? NULL : reply.notice;
    if (r < 0 && r != -EREMOTEIO) {
        host->gresd_problem = pool_strdup(view->pool, view->error.text);
        return;
    }
    if (gresd_call(view->pool, &bus, "TryStore", &(struct call){.all = !host->quick}, 3 * PATIENCE,
                   &reply, NULL, &view->error) < 0)
        host->store_problem = pool_strdup(view->pool, view->error.text);
    host->has_leases = has_leases(view->node.source);
    if (!host->quick && gresd_call(view->pool, &bus, "TryScheduler", &(struct call){0}, PATIENCE,
                                   &reply, NULL, &view->error) < 0)
        host->scheduler_problem = pool_strdup(view->pool, view->error.text);
}

static void inspect_grants(struct view *view, struct host *host)
{
    struct all_records records;
    struct inventory recorded;

    if (inventory_load(view->pool, view->store.directory, &recorded, &view->error) < 0)
        return;
    (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        EACH (held, grant->gres, grant->n_gres)
            if (held->files.n && !held->withheld && inventory_position(&recorded, held) < 0)
                strv_add_new(view->pool, &host->outlived,
                             pool_printf(view->pool, "%s %s of %s holds %s as %s",
                                         grant_noun(grant), grant_name(grant), grant->user,
                                         held->files.at[0], held->name));
}

static void add_group(struct pool *pool, struct host *host, const char *name, struct place place,
                      bool exempt)
{
    EACH (group, host->groups, host->n_groups)
        if (streq(group->name, name) && group->exempt >= exempt)
            return;

    const char *local = pool_printf(pool, "\n%s", or_else(file_value(pool, "/etc/group"), ""));
    *PUSH(pool, host->groups, host->n_groups) = (struct named_group){
        .name = name,
        .place = place,
        .exempt = exempt,
        .exists = getgrnam(name) != NULL,
        .local = strstr(local, pool_printf(pool, "\n%s:", name)) != NULL,
    };
}

static void inspect_groups(struct view *view, struct host *host)
{
    const struct policy *policy = &view->policy;

    EACH_STRING (name, view->node.exempt_groups)
        add_group(view->pool, host, *name, NOWHERE, true);
    EACH (rule, policy->rules, policy->n_rules)
        EACH_STRING (item, rule->conditions[IF_GROUP])
            add_group(view->pool, host, *item + (**item == '!'),
                      (struct place){policy->path, rule->line},
                      **item != '!' && rule->settings.of[SET_EXEMPT].line &&
                          rule->settings.of[SET_EXEMPT].value);
}

void host_inspect(struct view *view, const struct strv *exempt_groups, struct host *host)
{
    struct statvfs run;

    host->run_is_full = statvfs("/run", &run) == 0 && run.f_blocks &&
                        (run.f_bavail < 16 || (run.f_files && run.f_favail < 16));
    view->node.exempt_groups = *exempt_groups;
    inspect_kernel(view, host);
    host->selinux = inspect_selinux(view->pool);
    inspect_services(view, host);
    inspect_grants(view, host);
    if (!host->quick)
        inspect_groups(view, host);
    host_inspect_daemons(view, host);
    host_inspect_logins(view, host);
    /* Only root sees slurmd. */
    host->slurmd_stopped = view_misses_slurmd(view) && geteuid() == 0;
}
