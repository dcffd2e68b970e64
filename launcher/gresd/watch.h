/* What wakes gresd: processes that exit, and files that change. */
#pragma once

#include <systemd/sd-event.h>

#include "launcher/util/process.h"

struct exit_watch {
    sd_event *event;
    void (*notify)(void *data);
    void *data;

    struct pool pool;
    struct watched_pid *pids;
    size_t n_pids;
};

/* Replaces the set. Returns false if one of the processes is gone already. */
bool exit_watch_set(struct exit_watch *watch, const struct pids *pids);

struct path_watch {
    void (*notify)(void *data);
    void *data;

    int inotify;
    struct pool pool;
    struct watched_path *paths;
    size_t n_paths;
};

int path_watch_start(struct path_watch *watch, sd_event *event);

/* Replaces the set. A file need not exist; a path that ends with a slash is a whole directory. */
void path_watch_set(struct path_watch *watch, const struct strv *paths);
