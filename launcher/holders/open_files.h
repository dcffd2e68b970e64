/* Which of some device files one process has open or mapped. Only root sees another user's. */
#pragma once

#include <sys/stat.h>

#include "pam_gres/grant/node.h"

struct sought_file {
    const char *path;
    struct stat status; /* for a number that the path once had, only its type and that number */
};

struct holder;

struct search {
    struct pool *pool;
    struct sought_file *files;
    size_t n_files;
    int64_t deadline; /* monotonic */
    int problem;      /* why a file cannot be looked for, or 0 */
    /* If set, says which holders the search is to pass over. */
    bool (*overlooks)(void *data, const struct holder *holder);
    void *data;
};

/* Looks for the file as it is now, and by the number that the node's record has for it. */
void search_add_file(struct search *search, const struct node *node, const char *path);
void search_add_number(struct search *search, const struct device *device);

/* How far to look: descriptors alone or all, and up to how many descriptors. */
struct depth {
    bool mappings_and_threads;
    size_t most_descriptors;
};

/*
 * Adds the paths of those that the process has. A failure means that it may have others:
 * -E2BIG past `most_descriptors`, -ETIMEDOUT past the deadline, or why something did not read.
 */
int search_process(const struct search *search, pid_t pid, struct depth depth, struct strv *files);
