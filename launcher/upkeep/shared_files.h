/* Users' files in /dev/shm, which keep their memory after the processes that wrote them. */
#pragma once

#include "launcher/state/view.h"

struct shared_files {
    struct owned_bytes {
        uid_t uid;
        int64_t bytes;
    } * at;
    size_t n;
    bool cut_off; /* there are more than a short look can count */
};

struct shared_files shared_files_measure(struct pool *pool);
int64_t shared_files_of(const struct shared_files *files, uid_t uid);

/* Removes the user's files that have not changed since `before`, and says why. */
void shared_files_remove(struct view *view, uid_t uid, time_t before, const char *why);

/* The same for each fenced user of a server who has no process, no lease and no request. */
void shared_files_tidy(struct view *view);
