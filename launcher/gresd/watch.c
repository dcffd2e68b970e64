#include "launcher/gresd/watch.h"

#include <sys/epoll.h>
#include <sys/inotify.h>

#include "launcher/util/fatal_pool.h"

/* Only these under /dev and /sys, where a write to /dev/null or to a cgroup's file is no news. */
#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_TO | IN_MOVED_FROM)
#define CONTENT_EVENTS (IN_CLOSE_WRITE | IN_ATTRIB)

struct watched_pid {
    pid_t pid;
    sd_event_source *source;
};

struct watched_path {
    int descriptor;
    const char *name; /* empty for any */
};

static int on_process_exit(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct exit_watch *watch = data;

    (void)fd, (void)events;
    watch->notify(watch->data);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static sd_event_source *source_for(struct exit_watch *watch, pid_t pid)
{
    sd_event_source *source = NULL;

    EACH (old, watch->pids, watch->n_pids)
        if (old->pid == pid && sd_event_source_get_enabled(old->source, NULL) > 0)
            return sd_event_source_ref(old->source);

    AUTO_FD int pidfd = process_open(pid);
    if (pidfd < 0 ||
        sd_event_add_io(watch->event, &source, pidfd, EPOLLIN, on_process_exit, watch) < 0)
        return NULL;
    (void)sd_event_source_set_io_fd_own(source, true);
    (void)take_fd(&pidfd);
    return source;
}

bool exit_watch_set(struct exit_watch *watch, const struct pids *pids)
{
    struct pool pool = {.exhausted = die_out_of_memory};
    struct watched_pid *fresh = NULL;
    bool all_there = true;
    size_t count = 0;

    EACH (pid, pids->at, pids->n) {
        sd_event_source *source = source_for(watch, *pid);
        if (source)
            *PUSH(&pool, fresh, count) = (struct watched_pid){*pid, source};
        else if (errno == ESRCH)
            all_there = false;
    }
    EACH (old, watch->pids, watch->n_pids)
        sd_event_source_unref(old->source);
    pool_free(&watch->pool);
    watch->pool = pool;
    watch->pids = fresh;
    watch->n_pids = count;
    return all_there;
}

static bool concerns(const struct path_watch *watch, const struct inotify_event *event)
{
    const char *name = event->len ? event->name : "";

    EACH (path, watch->paths, watch->n_paths)
        if (path->descriptor == event->wd && (!*path->name || streq(path->name, name)))
            return true;
    return event->mask & IN_Q_OVERFLOW;
}

static int on_inotify(sd_event_source *source, int fd, uint32_t events, void *data)
{
    char buffer[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
    ssize_t size = read(fd, buffer, sizeof(buffer));
    struct path_watch *watch = data;
    bool changed = false;

    (void)source, (void)events;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const struct inotify_event *)(buffer + at);
        changed |= concerns(watch, event);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    if (changed)
        watch->notify(watch->data);
    return 0;
}

int path_watch_start(struct path_watch *watch, sd_event *event)
{
    watch->pool.exhausted = die_out_of_memory;
    watch->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch->inotify < 0)
        return negative_errno();
    return sd_event_add_io(event, NULL, watch->inotify, EPOLLIN, on_inotify, watch);
}

/* Directories are watched, as editors replace a file rather than write it. */
void path_watch_set(struct path_watch *watch, const struct strv *paths)
{
    pool_free(&watch->pool);
    watch->paths = NULL;
    watch->n_paths = 0;
    EACH_STRING (path, *paths) {
        const char *slash = strrchr(*path, '/');
        if (!slash)
            continue;
        const char *directory = pool_strndup(&watch->pool, *path, (size_t)(slash - *path) + 1);
        bool names_only = after_prefix(*path, "/dev/") || after_prefix(*path, CGROUP_ROOT "/");
        int descriptor = inotify_add_watch(watch->inotify, directory,
                                           NAME_EVENTS | (names_only ? 0 : CONTENT_EVENTS));
        if (descriptor >= 0)
            *PUSH(&watch->pool, watch->paths, watch->n_paths) =
                (struct watched_path){descriptor, pool_strdup(&watch->pool, slash + 1)};
    }
}
