/* gres-docker: the proxy before Docker's socket. Each connection gets a process of its own. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "launcher/docker/creation.h"
#include "launcher/docker/inspect.h"
#include "launcher/docker/relay.h"
#include "launcher/state/places.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/containers.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/inner_slice.h"
#include "launcher/util/process.h"
#include "pam_gres/base/bus.h"
#include "pam_gres/grant/protocol.h"

#define CONNECTIONS_PER_USER 512
#define MOST_CONNECTIONS 8192
#define GRESD_PATIENCE (60 * USEC_PER_SEC)
#define UNAVAILABLE "503 Service Unavailable"

struct client {
    struct pool *pool;
    int fd;
    uid_t uid;         /* of the user whose work it is, also under sudo */
    bool *driver_fits; /* shared by all; systemd restarts the proxy whenever it restarts Docker */
};

struct children {
    struct child {
        pid_t pid;
        uid_t uid;
    } at[MOST_CONNECTIONS];
    size_t n;
};

static int find_slice(void *data, const char **ret, struct error *error)
{
    struct client *client = data;
    AUTO_BUS sd_bus *bus = NULL;
    struct reply reply = {0};
    struct view view;

    /* A kept-alive connection may create containers for months. */
    pool_free(client->pool);
    int r = gresd_call(client->pool, &bus, "FencePeer", &(struct call){.descriptor = &client->fd},
                       GRESD_PATIENCE, &reply, NULL, error);
    *ret = reply.id;
    if (r >= 0 && reply.id && !*client->driver_fits) {
        r = docker_check_driver(client->pool, error);
        *client->driver_fits = r >= 0;
    }
    if (r >= 0)
        return 0;
    /* The exempt do not depend on gresd. */
    view_load(client->pool, &view);
    if (user_is_exempt(&view, client->uid))
        return 0;
    (void)fprintf(stderr, SD_WARNING "refused a container of uid %u: %s\n", client->uid,
                  error->text);
    return r;
}

static int place(void *data, const char *container, struct error *error)
{
    FATAL_POOL(pool);
    struct client *client = data;
    struct call call = {.id = container_parent(&pool, container), .descriptor = &client->fd};
    AUTO_BUS sd_bus *bus = NULL;
    struct view view;

    if (!inner_slice_parse(call.id, SLICE_OF_CONTAINER, &(uid_t){0}))
        return 0;
    int r = gresd_call(&pool, &bus, "PlaceContainer", &call, GRESD_PATIENCE, &(struct reply){0},
                       NULL, error);
    if (r >= 0)
        return 0;
    view_load(&pool, &view);
    return user_is_exempt(&view, client->uid) ? 0 : r;
}

static bool is_being_ended(void *data, const char *container)
{
    FATAL_POOL(pool);
    const char *slice = container_parent(&pool, container);
    uid_t owner;

    (void)data;
    return inner_slice_parse(slice, SLICE_OF_CONTAINER, &owner) &&
           scope_is_being_ended(&(struct store){&pool, STATE_DIRECTORY}, owner, slice);
}

static void refuse(int fd, const char *reason)
{
    FATAL_POOL(pool);
    const char *response = refusal_format(&pool, UNAVAILABLE, reason);

    (void)send(fd, response, strlen(response), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void serve(struct client client)
{
    FATAL_POOL(pool);
    struct conversation talk = {find_slice, place, is_being_ended, .data = &client};
    AUTO_FD int daemon = daemon_connect();

    if (daemon < 0) {
        refuse(client.fd,
               pool_printf(&pool, "cannot reach Docker: %m; see systemctl status docker"));
        return;
    }
    client.pool = &pool;
    conversation_start(&talk);
    talk.tunnel = client.uid == 0;
    relay(client.fd, daemon, &talk);
    if (talk.wants_http2)
        (void)fprintf(stderr, SD_INFO "refused a connection of uid %u: " NO_HTTP2 "\n", client.uid);
}

static void reap(struct children *children)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
        EACH (child, children->at, children->n)
            if (child->pid == pid)
                *child = children->at[--children->n];
}

static void admit(struct client client, struct children *children)
{
    int own = 0;

    EACH (child, children->at, children->n)
        own += child->uid == client.uid;
    if (client.uid != 0 && (own >= CONNECTIONS_PER_USER || children->n == MOST_CONNECTIONS)) {
        refuse(client.fd, own >= CONNECTIONS_PER_USER
                              ? "you have too many connections to Docker; close some"
                              : "Docker has too many connections; try again");
        return;
    }
    pid_t pid = fork();
    if (pid == 0) {
        (void)signal(SIGCHLD, SIG_DFL);
        (void)close(SD_LISTEN_FDS_START);
        serve(client);
        _exit(0);
    }
    if (pid < 0)
        refuse(client.fd, "the proxy cannot start a process; try again");
    else if (client.uid != 0)
        children->at[children->n++] = (struct child){pid, client.uid};
}

/* It is there to interrupt accept(). */
static void on_child(int signal)
{
    (void)signal;
}

int main(void)
{
    static struct children children;
    bool *driver_fits =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (sd_listen_fds(true) != 1) {
        (void)fputs("gres-docker.socket starts this; see gres setup --docker.\n", stderr);
        return 2;
    }
    if (driver_fits == MAP_FAILED)
        die_out_of_memory();
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child}, NULL);
    for (;;) {
        AUTO_FD int fd = accept4(SD_LISTEN_FDS_START, NULL, NULL, SOCK_CLOEXEC);
        struct ucred peer;
        socklen_t size = sizeof(peer);
        if (fd < 0 && errno != EINTR && errno != ECONNABORTED) {
            perror("cannot accept a connection");
            return 1;
        }
        reap(&children);
        if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
            continue;
        admit((struct client){.fd = fd,
                              .uid = peer.uid ? peer.uid : process_owner(peer.pid),
                              .driver_fits = driver_fits},
              &children);
    }
}
