#include "launcher/check/host.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/wait.h>

#include "launcher/broker/systemd.h"
#include "launcher/util/memory.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

#define PATIENCE (20 * USEC_PER_SEC)

/*
 * Moves this process into a scope that may open /dev/null alone. It tries no cpuset: turning that
 * controller on resets the affinity of running work, on kernels before 6.2.
 */
static int confine_self(struct pool *pool, struct error *error)
{
    const char *null_device = "/dev/char/1:3";
    struct new_scope scope = {.unit = unit_scope_name(pool, "check", getpid()),
                              .slice = "system.slice",
                              .description = "A trial by gres check",
                              .pid = getpid(),
                              .limits.devices = {&null_device, 1}};
    AUTO_BUS sd_bus *bus = NULL;

    int r = bus_connect(&bus, error);
    if (r >= 0)
        r = unit_start_scope(bus, &scope, error);
    if (r < 0)
        return r;
    if (device_access("/dev/zero") != DEVICE_DENIED)
        return fail(error, EPERM,
                    "the device filter did not take: a device outside its list can be opened");
    if (device_access("/dev/null") != DEVICE_ALLOWED)
        return fail(error, EPERM, "the device filter did not take: a device on its list is denied");
    return 0;
}

/* systemd says yes even where the kernel cannot filter, so a child tries it. NULL if it works. */
static const char *try_confinement(struct pool *pool)
{
    struct error error = {0};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return strerror(errno);
    AUTO_FD int input = ends[0];
    pid_t child = fork();
    if (child == 0) {
        if (confine_self(pool, &error) >= 0)
            error = (struct error){0};
        _exit(write(ends[1], &error, sizeof(error)) < 0);
    }
    close_fd(&ends[1]);
    if (child < 0)
        return strerror(errno);

    ssize_t got = TEMP_FAILURE_RETRY(read(input, &error, sizeof(error)));
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (got != sizeof(error))
        return "its process ended without a word";
    return *error.text ? pool_strdup(pool, error.text) : NULL;
}

static void inspect_kernel(struct broker *broker, struct host *host)
{
    struct pool *pool = broker->pool;

    if (cgroup_check_version(&broker->error) < 0)
        host->cgroup_problem = pool_strdup(pool, broker->error.text);
    host->controllers = file_value(pool, CGROUP_ROOT "/cgroup.controllers");
    if (systemd_version(broker, &host->systemd_version) < 0)
        host->systemd_problem = pool_strdup(pool, broker->error.text);
    host->tried = geteuid() == 0 && !host->cgroup_problem && !host->systemd_problem;
    if (host->tried)
        host->trial_problem = try_confinement(pool);
}

static bool sshd_skips_pam(struct pool *pool)
{
    struct toolbox tools = {.deadline = monotonic_usec() + PATIENCE};
    const char *settings;
    struct error unknown;

    return geteuid() == 0 &&
           program_output(pool, &tools, ARGV("sshd", "-T"), &settings, &unknown) >= 0 &&
           strstr(settings, "\nusepam no\n");
}

static void inspect_services(struct cli *cli, struct host *host)
{
    struct reply reply;
    int removes = 0;

    if (host->systemd_problem)
        return;
    /* Not on the broker's connection, which may lead to systemd alone. */
    if (bus_connect(&cli->bus, &cli->error) >= 0)
        (void)sd_bus_get_property_trivial(
            cli->bus, "org.freedesktop.login1", "/org/freedesktop/login1",
            "org.freedesktop.login1.Manager", "RemoveIPC", NULL, 'b', &removes);
    host->removes_ipc = removes;
    host->sshd_skips_pam = sshd_skips_pam(cli->pool);
    if (!host->set_up || host->before_setup)
        return;
    /* A refusal is an answer, and its cause is found here as well. */
    int r = broker_call(cli->pool, &cli->bus, "Survey", &(struct call){0}, PATIENCE, &reply, NULL,
                        &cli->error);
    if (r < 0 && r != -EREMOTEIO)
        host->gresd_problem = pool_strdup(cli->pool, cli->error.text);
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

static void inspect_groups(struct broker *broker, struct host *host)
{
    const struct policy *policy = &broker->policy;

    EACH_STRING (name, broker->node.exempt_groups)
        add_group(broker->pool, host, *name, NOWHERE, true);
    EACH (rule, policy->rules, policy->n_rules)
        EACH_STRING (item, rule->conditions[IF_GROUP])
            add_group(broker->pool, host, *item + (**item == '!'),
                      (struct place){policy->path, rule->line},
                      **item != '!' && rule->settings.of[SET_EXEMPT].line &&
                          rule->settings.of[SET_EXEMPT].value);
}

static void inspect_docker(struct broker *broker, struct host *host)
{
    const struct group *docker = getgrnam("docker");
    struct strv members = {0};
    struct settings settings;
    struct account account;

    for (char **member = docker ? docker->gr_mem : NULL; member && *member; member++)
        strv_add(broker->pool, &members, pool_strdup(broker->pool, *member));
    EACH_STRING (member, members) {
        if (account_by_name(broker->pool, *member, &account, &broker->error) < 0)
            continue;
        (void)broker_settings(broker, &account, NULL, NULL, &settings);
        if (!settings.of[SET_EXEMPT].value)
            strv_add(broker->pool, &host->docker_users, *member);
    }
}

void host_inspect(struct cli *cli, struct broker *broker, const struct strv *exempt_groups,
                  struct host *host)
{
    broker->node.exempt_groups = *exempt_groups;
    inspect_kernel(broker, host);
    inspect_services(cli, host);
    inspect_groups(broker, host);
    inspect_docker(broker, host);
}
