/*
 * Runs a command, and kills gresd with all its workers when they change their Nth record.
 * It prints "killed after NAME", or "finished" if alice's lease came and went in fewer steps.
 * Usage: kill_at_step [--disk] N COMMAND...      --disk counts the commits and the tickets
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"

#define GRESD "/system.slice/gresd.service"
#define USER_RECORDS "/run/gres/users/1001"
#define PATIENCE_MS 30000

/* `killer` is the cgroup.kill that is open already, which is quickest; an old kernel has none. */
static bool kill_gresd(int killer)
{
    FATAL_POOL(pool);

    return killer >= 0 ? write(killer, "1", 1) == 1 : cgroup_kill(&pool, GRESD);
}

static void follow(int inotify, int killer, long steps)
{
    char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
    struct pollfd watched = {.fd = inotify, .events = POLLIN};

    while (poll(&watched, 1, PATIENCE_MS) > 0) {
        ssize_t size = read(inotify, buffer, sizeof(buffer));
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(buffer + at);
            at += (ssize_t)(sizeof(*event) + event->len);
            if (--steps == 0) {
                printf("%s after %s\n", kill_gresd(killer) ? "killed" : "missed", event->name);
                return;
            }
            if ((event->mask & IN_DELETE) &&
                strncmp(event->name, "grant.", strlen("grant.")) == 0) {
                puts("finished");
                return;
            }
        }
    }
    errx(2, "the lease did not end");
}

int main(int argc, char **argv)
{
    int inotify = inotify_init1(IN_CLOEXEC);
    int killer = open("/sys/fs/cgroup" GRESD "/cgroup.kill", O_WRONLY | O_CLOEXEC);

    int on_disk = argc > 1 && strcmp(argv[1], "--disk") == 0;
    argc -= on_disk;
    argv += on_disk;
    if (argc < 3)
        errx(2, "usage: kill_at_step N COMMAND...");
    (void)mkdir(USER_RECORDS, 0755);
    if (inotify_add_watch(inotify, on_disk ? "/var/lib/gres" : "/run/gres",
                          IN_MOVED_TO | IN_DELETE) < 0 ||
        inotify_add_watch(inotify, USER_RECORDS, IN_MOVED_TO | IN_DELETE) < 0)
        err(2, "cannot watch gresd");
    if (on_disk && inotify_add_watch(inotify, "/run/gres/queue", IN_MOVED_TO | IN_DELETE) < 0)
        err(2, "cannot watch the queue");
    if (fork() == 0) {
        execvp(argv[2], argv + 2);
        err(2, "%s", argv[2]);
    }
    /* So that the kill comes before the worker's next step. */
    (void)sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    follow(inotify, killer, strtol(argv[1], NULL, 10));
    (void)wait(NULL);
    return 0;
}
