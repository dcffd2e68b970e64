/*
 * Sends gresd a request that gres would never write, prints the answer, and then runs probe.
 * Usage: raw_call [--from-child] METHOD ROW
 *   --from-child  a child sends it on this process's connection, so the bus names the wrong pid
 */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "pam_gres/grant/protocol.h"

static void send_request(sd_bus *bus, const char *method, const char *row)
{
    AUTO_BUS_ERROR sd_bus_error refusal = SD_BUS_ERROR_NULL;
    AUTO_POOL struct pool pool = {0};

    if (sd_bus_call_method(bus, GRESD_NAME, GRESD_PATH, GRESD_NAME, method, &refusal, NULL, "sh",
                           pool_printf(&pool, "Version=1\n%s\nEnd\n", row),
                           memfd_create("proof", MFD_CLOEXEC)) < 0)
        warnx("%s", refusal.message);
}

/* sd-bus refuses a connection that has crossed a fork, so connect with the child's own object. */
static int connect_socket(void)
{
    struct sockaddr_un address = {AF_UNIX, "/run/dbus/system_bus_socket"};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(2, "cannot reach the bus");
    return fd;
}

int main(int argc, char **argv)
{
    bool from_child = argc > 1 && streq(argv[1], "--from-child");
    AUTO_BUS sd_bus *bus = NULL;

    if (argc != 3 + from_child)
        errx(2, "usage: raw_call [--from-child] METHOD ROW");

    int fd = connect_socket();
    pid_t child = from_child ? fork() : 0;
    if (child == 0) {
        if (sd_bus_new(&bus) < 0 || sd_bus_set_fd(bus, fd, fd) < 0 ||
            sd_bus_set_bus_client(bus, true) < 0 || sd_bus_start(bus) < 0)
            errx(2, "cannot talk to the bus");
        send_request(bus, argv[argc - 2], argv[argc - 1]);
        if (from_child)
            return 0;
    }
    (void)wait(NULL);
    execlp("probe", "probe", NULL);
    err(2, "probe");
}
