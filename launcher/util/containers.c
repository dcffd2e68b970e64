#include "launcher/util/containers.h"

#include <sys/stat.h>

#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/program.h"
#include "pam_gres/confine/cgroup.h"

#define ID_LENGTH 64
#define SHORT_ID_LENGTH 12
#define DRIVER_PATIENCE (60 * USEC_PER_SEC) /* the question may start the daemon */

bool container_of_cgroup(struct pool *pool, const char *cgroup, struct container *ret)
{
    for (const char *slash = cgroup; slash; slash = strchr(slash + 1, '/')) {
        const char *docker = after_prefix(slash, "/docker-");
        const char *id = docker ? docker : after_prefix(slash, "/libpod-");
        const char *rest = id && strspn(id, "0123456789abcdef") == ID_LENGTH
                               ? after_prefix(id + ID_LENGTH, ".scope")
                               : NULL;
        if (rest && (!*rest || *rest == '/')) {
            *ret = (struct container){pool_strndup(pool, cgroup, (size_t)(rest - cgroup)),
                                      pool_strndup(pool, id, ID_LENGTH),
                                      pool_strndup(pool, id, SHORT_ID_LENGTH), docker != NULL};
            return true;
        }
        if (!*slash)
            break;
    }
    return false;
}

struct containers containers_running(struct pool *pool)
{
    struct strv parents = split(pool, "/system.slice /machine.slice", " "), slices = {0};
    struct containers found = {0};
    struct container container;

    (void)cgroup_children(pool, "/user.slice", &slices);
    EACH_STRING (slice, slices) {
        const char *uid = or_else(after_prefix(*slice, "user-"), "");
        strv_add(pool, &parents, pool_printf(pool, "/user.slice/%s", *slice));
        strv_add(pool, &parents,
                 pool_printf(pool, "/user.slice/%s/user@%.*s.service/user.slice", *slice,
                             (int)strcspn(uid, "."), uid));
    }
    EACH_STRING (parent, parents) {
        struct strv units = {0};
        (void)cgroup_children(pool, *parent, &units);
        EACH_STRING (unit, units)
            if (container_of_cgroup(pool, pool_printf(pool, "%s/%s", *parent, *unit), &container) &&
                cgroup_populated(pool, container.cgroup))
                *PUSH(pool, found.at, found.n) = container;
    }
    return found;
}

static int ask_docker(struct pool *pool, const char *const *argv, int64_t patience_usec,
                      const char **ret, struct error *error)
{
    struct toolbox tools = {.variable = docker_is_proxied()
                                            ? "DOCKER_HOST=unix://" DOCKER_DAEMON_SOCKET
                                            : "DOCKER_HOST=unix://" DOCKER_SOCKET,
                            .deadline = monotonic_usec() + patience_usec};

    if (!program_find(pool, &tools, argv[0]))
        return fail(error, ENOPKG, "the docker command is not installed");
    return program_output(pool, &tools, argv, ret, error);
}

void containers_name(struct pool *pool, struct containers *containers, int64_t patience_usec)
{
    const char *listing = NULL;
    struct error ignored;
    bool any = false;

    EACH (container, containers->at, containers->n)
        any |= container->of_docker;
    if (any)
        (void)ask_docker(pool, ARGV("docker", "ps", "--no-trunc", "--format={{.ID}} {{.Names}}"),
                         patience_usec, &listing, &ignored);

    struct strv lines = split(pool, listing, "\n");
    EACH_STRING (line, lines) {
        EACH (container, containers->at, containers->n) {
            const char *name = after_prefix(*line, container->id);
            if (name && *name == ' ')
                container->name = printable_copy(pool, name + 1);
        }
    }
}

int docker_check_driver(struct pool *pool, struct error *error)
{
    const char *driver;

    int r = ask_docker(pool, ARGV("docker", "info", "--format={{.CgroupDriver}}"), DRIVER_PATIENCE,
                       &driver, error);
    if (r < 0)
        return fail_within(error, r, "cannot ask Docker for its cgroup driver");
    if (streq(driver, "systemd\n"))
        return 0;
    if (!*driver || *driver == '\n')
        return fail(error, EIO, "Docker's daemon does not answer; see systemctl status docker");
    return fail(error, EPROTONOSUPPORT,
                "Docker has the cgroup driver %.*s, which cannot put a container into a user's "
                "fence; take native.cgroupdriver out of /etc/docker/daemon.json and dockerd's "
                "options, and restart Docker",
                (int)strcspn(driver, "\n"), driver);
}

bool docker_is_proxied(void)
{
    struct stat public, proxy;

    return stat(DOCKER_SOCKET, &public) == 0 && stat(DOCKER_PROXY_SOCKET, &proxy) == 0 &&
           public.st_dev == proxy.st_dev && public.st_ino == proxy.st_ino;
}

/* An option that this does not know ends the search at its value, so that no guess is a yes. */
bool command_detaches_container(char *const *words)
{
    const char *with_value[] = {"-e",
                                "-f",
                                "-p",
                                "-u",
                                "-v",
                                "-w",
                                "--device",
                                "--env",
                                "--gpus",
                                "--ipc",
                                "--mount",
                                "--name",
                                "--network",
                                "--restart",
                                "--user",
                                "--volume",
                                "--workdir",
                                "--shm-size",
                                "--security-opt"};
    struct strv skipped = {with_value, ARRAY_SIZE(with_value)};
    const char *program = basename(words[0]);
    bool starts = false;

    if (!streq(program, "docker") && !streq(program, "podman"))
        return false;
    for (char *const *word = words + 1; *word; word++) {
        if (streq(*word, "--detach") ||
            (**word == '-' && strchr(*word, 'd') && !(*word)[1 + strspn(*word + 1, "ditP")]))
            return starts;
        if (strv_has(&skipped, *word) && word[1] && *word[1] != '-')
            word++;
        else if (!starts && word_index(ARGV("run", "up"), *word) >= 0)
            starts = true;
        else if (**word != '-' && (starts || word_index(ARGV("container", "compose"), *word) < 0))
            break;
    }
    return false;
}
