#include "launcher/docker/inspect.h"

#include <jansson.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "launcher/util/containers.h"

int daemon_connect(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = DOCKER_DAEMON_SOCKET};
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    return fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1
                                                                                   : take_fd(&fd);
}

const char *container_parent(struct pool *pool, const char *container)
{
    /* With HTTP/1.0 the body comes in one piece, and ends with the connection. */
    const char *request = pool_printf(pool, "GET /containers/%s/json HTTP/1.0\r\n\r\n", container);
    struct text response = {.pool = pool};
    AUTO_FD int fd = daemon_connect();
    char buffer[8192];

    if (fd < 0 || send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
        return NULL;
    for (ssize_t length; (length = read(fd, buffer, sizeof(buffer))) > 0;)
        text_add_bytes(&response, buffer, (size_t)length);
    json_auto_t *root =
        json_loads(or_else(strstr(text_get(&response), "\r\n\r\n"), ""), JSON_ALLOW_NUL, NULL);
    const char *parent =
        json_string_value(json_object_get(json_object_get(root, "HostConfig"), "CgroupParent"));
    return parent ? pool_strdup(pool, parent) : NULL;
}
