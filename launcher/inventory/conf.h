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
    bool skips_patterns; /* an Include with a '*' is passed over, as under GLOB_SILENCE */
    size_t bytes;
};

/* Returns -ENOENT only if the file itself is missing, not one that it includes. */
int conf_read(struct pool *pool, const char *path, bool skips_patterns, struct conf *ret,
              struct error *error);

/* Adds the lines of a file that is already in memory. */
int conf_add(struct pool *pool, const struct file *file, struct conf *conf, struct error *error);

/* line_split() for slurm.conf and cgroup.conf. It also takes what only Slurm's parser takes. */
int conf_split(struct pool *pool, struct line *line, struct error *error);

/* Each value of a global key, in order; and the last, which is the one that counts, or NULL. */
struct strv conf_values(struct pool *pool, const struct conf *conf, const char *key);
const char *conf_global(struct pool *pool, const struct conf *conf, const char *key);

/* Whether it is one of Slurm's spellings of yes. */
bool conf_is_true(const char *value);

/* Whether the line's first key is this one, in any letter case. */
bool line_starts_with_key(const struct line *line, const char *key);
