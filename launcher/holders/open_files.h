/*
 * Finds which of the given device files a process has open or mapped. Only root can search another
 * user's process.
 */
#pragma once

#include <sys/stat.h>

#include "pam_gres/grant/node.h"

struct sought_file {
    const char *path;
    struct stat status; /* for a former device number, only the type and the number are set */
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

/* Adds the file to the search, by its present device number and by the one in the node's record. */
void search_add_file(struct search *search, const struct node *node, const char *path);
void search_add_number(struct search *search, const struct device *device);

/* Whether to search mappings and threads too, and how many descriptors to search at most. */
struct depth {
    bool mappings_and_threads;
    size_t most_descriptors;
};

/*
 * Adds to `files` the paths of the sought files that the process has. After a failure, the process
 * may have more of them. Returns -E2BIG past `most_descriptors`, -ETIMEDOUT past the deadline, or
 * the error of a failed read.
 */
int search_process(const struct search *search, pid_t pid, struct depth depth, struct strv *files);
