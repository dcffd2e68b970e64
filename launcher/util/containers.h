/* Docker's and Podman's containers, by their cgroups, and what Docker says of them. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define DOCKER_SOCKET "/run/docker.sock"
/* conf/systemd/docker-socket gives the name above to the first of these, and the daemon the second.
 */
#define DOCKER_PROXY_SOCKET "/run/gres-docker/proxy.sock"
#define DOCKER_DAEMON_SOCKET "/run/gres-docker/daemon.sock"
#define DOCKER_DROP_IN "/etc/systemd/system/docker.socket.d/90-pam-gres.conf"

struct container {
    const char *cgroup;
    const char *id;
    const char *name; /* the start of its id, until containers_name() */
    bool of_docker;
};

struct containers {
    struct container *at;
    size_t n;
};

/* Finds the outermost container that the cgroup, which may be NULL, is or lies in. Pure. */
bool container_of_cgroup(struct pool *pool, const char *cgroup, struct container *ret);
/* Those that run where Docker and Podman put them by default, or in a user's slice. */
struct containers containers_running(struct pool *pool);
/* Asks Docker for the names of its own, if there are any. */
void containers_name(struct pool *pool, struct containers *containers, int64_t patience_usec);

/* -EPROTONOSUPPORT if Docker would not put a container into the slice that it is given. */
int docker_check_driver(struct pool *pool, struct error *error);
/* Whether Docker's socket leads to the proxy. */
bool docker_is_proxied(void);
/* The program's name if the words have Docker or Podman leave a container running. Pure. */
const char *command_detaches_container(char *const *words);
