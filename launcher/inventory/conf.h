/* A Slurm configuration file as one list of lines, with its Include lines followed. */
#pragma once

#include "pam_gres/base/lexer.h"

#define INCLUDE_DEPTH_LIMIT 16
#define INCLUDE_COUNT_LIMIT 1024

struct conf {
    const char *directory; /* of slurm.conf: a relative Include starts there */
    struct line *lines;    /* not yet split */
    size_t n_lines;
    struct strv paths; /* every file that was read or looked for */
    const char *cluster;
    size_t bytes;
};

/* Returns -ENOENT only if the file itself is missing, not one that it includes. */
int conf_read(struct pool *pool, const char *path, struct conf *ret, struct error *error);

/* Adds the lines of a file that is already in memory. */
int conf_add(struct pool *pool, const struct file *file, struct conf *conf, struct error *error);

/* Whether the line's first key is this one, in any letter case. */
bool line_starts_with_key(const struct line *line, const char *key);
