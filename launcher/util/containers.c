#include "launcher/util/containers.h"

#include <ctype.h>
#include <sys/stat.h>

#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/inner_slice.h"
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
    for (size_t i = 0; i < parents.n; i++) {
        const char *parent = parents.at[i];
        struct strv units = {0};
        (void)cgroup_children(pool, parent, &units);
        EACH_STRING (unit, units) {
            const char *cgroup = pool_printf(pool, "%s/%s", parent, *unit);
            if (inner_slice_parse(*unit, SLICE_OF_CONTAINER, &(uid_t){0}))
                strv_add(pool, &parents, cgroup);
            else if (container_of_cgroup(pool, cgroup, &container) &&
                     cgroup_populated(pool, container.cgroup))
                *PUSH(pool, found.at, found.n) = container;
        }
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

/* Returns how many words the option takes up. Most have a value, so the others are listed. */
static int read_option(char *const *word, bool *ret_detaches)
{
    static const char *const switches[] = {"--debug",
                                           "--detach",
                                           "--disable-content-trust",
                                           "--env-host",
                                           "--http-proxy",
                                           "--init",
                                           "--interactive",
                                           "--no-healthcheck",
                                           "--no-hostname",
                                           "--no-hosts",
                                           "--oom-kill-disable",
                                           "--passwd",
                                           "--privileged",
                                           "--publish-all",
                                           "--quiet",
                                           "--read-only",
                                           "--read-only-tmpfs",
                                           "--remote",
                                           "--replace",
                                           "--rm",
                                           "--rmi",
                                           "--rootfs",
                                           "--sig-proxy",
                                           "--tls",
                                           "--tls-verify",
                                           "--tlsverify",
                                           "--tty",
                                           "--unsetenv-all",
                                           "--use-api-socket",
                                           NULL};
    size_t letters = strspn(*word + 1, "DPdiqt");
    bool is_long = (*word)[1] == '-';
    bool wants_value = is_long ? !strchr(*word, '=') && word_index(switches, *word) < 0
                               : strlen(*word) == letters + 2;

    *ret_detaches = memchr(*word + 1, 'd', letters) ||
                    word_index(ARGV("--detach", "--detach=true", "--wait"), *word) >= 0;
    return 1 + (wants_value && word[1] && (*word[1] != '-' || isdigit((unsigned char)word[1][1])));
}

const char *command_detaches_container(char *const *words)
{
    enum { BEFORE, RUN, UP } verb = BEFORE;
    bool detaches;

    while (words[1] &&
           (word_index(ARGV("sudo", "env"), basename(*words)) >= 0 || strchr(*words, '=')))
        words++;
    const char *program = basename(*words++);
    if (word_index(ARGV("docker", "docker-compose", "podman", "podman-compose"), program) < 0)
        return NULL;
    while (*words) {
        if (**words == '-') {
            words += read_option(words, &detaches);
            if (detaches && verb != BEFORE)
                return program;
            continue;
        }
        /* The words after the image are the container's own. */
        if (verb == BEFORE && word_index(ARGV("run", "up"), *words) >= 0)
            verb = streq(*words, "run") ? RUN : UP;
        else if (verb == RUN ||
                 (verb == BEFORE && word_index(ARGV("container", "compose"), *words) < 0))
            break;
        words++;
    }
    return NULL;
}
