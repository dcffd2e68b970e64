/* What Docker and JupyterHub have started beyond the fences. */
#include <grp.h>
#include <jansson.h>

#include "launcher/check/host.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/containers.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"
#include "launcher/util/program.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define DOCKER_PATIENCE (15 * USEC_PER_SEC)

static void list_docker_group(struct view *view, struct docker *docker)
{
    const struct group *group = getgrnam("docker");
    struct strv members = {0};
    struct account account;

    for (char **member = group ? group->gr_mem : NULL; member && *member; member++)
        strv_add(view->pool, &members, pool_strdup(view->pool, *member));
    EACH_STRING (member, members)
        if (account_by_name(view->pool, *member, &account, &view->error) >= 0 &&
            !user_is_exempt(view, account.uid))
            strv_add(view->pool, &docker->users, *member);
}

static void find_containers(struct view *view, struct host *host)
{
    struct containers containers = containers_running(view->pool);
    int64_t uid;

    containers_name(view->pool, &containers, DOCKER_PATIENCE);
    EACH (container, containers.at, containers.n) {
        const char *number = after_prefix(container->cgroup, "/user.slice/user-");
        if (!number && container->of_docker)
            strv_add(view->pool, &host->docker.outside, container->name);
        if (number && host->set_up && !host->audit && scan_number(&number, &uid) &&
            access(store_user_path(&view->store, (uid_t)uid, "fence", ""), F_OK) < 0 &&
            !user_is_exempt(view, (uid_t)uid))
            strv_add(view->pool, &host->docker.unfenced, container->name);
    }
}

/* Docker's API does not tell it. */
static const char *find_cgroup_parent(struct pool *pool, const struct daemons *daemons)
{
    struct strv words = daemons->n ? process_words(pool, daemons->at[0].process.id.pid, "cmdline")
                                   : (struct strv){0};
    const char *path = "/etc/docker/daemon.json", *parent = NULL, *previous = "";

    EACH_STRING (word, words) {
        parent = streq(previous, "--cgroup-parent")
                     ? *word
                     : or_else(after_prefix(*word, "--cgroup-parent="), parent);
        path = streq(previous, "--config-file")
                   ? *word
                   : or_else(after_prefix(*word, "--config-file="), path);
        previous = *word;
    }
    const char *text = or_else(file_value(pool, "%s", path), "");
    json_auto_t *settings = json_loads(or_else(strchr(text, '{'), ""), 0, NULL);
    parent = or_else(parent, json_string_value(json_object_get(settings, "cgroup-parent")));
    return parent && *parent && !streq(parent, "system.slice") ? printable_copy(pool, parent)
                                                               : NULL;
}

/* By its own name, as the kernel cuts it, or as a child of the hub. */
static bool is_hub_server(const struct process *process)
{
    struct process parent;

    return streq(process->name, "jupyterhub-sing") || streq(process->name, "jupyter-labhub") ||
           (process_read(process->parent, &parent) && streq(parent.name, "jupyterhub"));
}

static void find_hub_servers(struct view *view, struct host *host)
{
    struct pool *pool = view->pool;
    struct container container;
    struct account account;
    struct process process;
    struct pids pids = {0};
    uid_t uid;
    bool only;

    (void)pids_all(pool, &pids);
    EACH (pid, pids.at, pids.n) {
        if (!process_read(*pid, &process) || !is_hub_server(&process) ||
            !process_uid(*pid, &uid, &only))
            continue;
        /* A hub may also start its servers as jobs, or in containers. */
        const char *cgroup = cgroup_of_process(pool, *pid);
        if (cgroup && !cgroup_unit_in_slice(pool, cgroup, uid) && !strstr(cgroup, "slurm") &&
            !strstr(cgroup, "/gres-job-") && !container_of_cgroup(pool, cgroup, &container) &&
            account_by_uid(pool, uid, &account, &view->error) >= 0 && !user_is_exempt(view, uid))
            strv_add(pool, &host->hub_servers,
                     pool_printf(pool, "%s (pid %d)", account.name, *pid));
    }
}

void host_inspect_daemons(struct view *view, struct host *host)
{
    struct docker *docker = &host->docker;
    bool listens = access(DOCKER_SOCKET, F_OK) == 0;

    docker->set_up |= access(DOCKER_DROP_IN, F_OK) == 0;
    docker->bypassed = docker->set_up && listens && !host->before_setup && !docker_is_proxied();
    if (host->quick)
        return;
    list_docker_group(view, docker);
    struct daemons daemons =
        listens ? daemons_named(view->pool, ARGV("dockerd")) : (struct daemons){0};
    docker->own_parent = find_cgroup_parent(view->pool, &daemons);
    if (daemons.n && docker_check_driver(view->pool, &view->error) == -EPROTONOSUPPORT)
        docker->driver_problem = pool_strdup(view->pool, view->error.text);
    find_containers(view, host);
    find_hub_servers(view, host);
}
