/* What a submitted run executes, as gres submit writes it and its supervisor reads it. Pure. */
#pragma once

#include "launcher/cli/traits.h"
#include "launcher/state/runs.h"

struct launch {
    const char *directory;
    unsigned umask;
    struct strv command, environment;
    struct traits traits;
};

const char *launch_format(struct pool *pool, const struct launch *launch);
int launch_parse(struct pool *pool, const char *text, struct launch *ret, struct error *error);

/* With the id in place of each %j. */
const char *log_path(struct pool *pool, const char *pattern, const char *id);

/* "its command exited with status 3". `ret_status` is as a shell's $?. */
const char *describe_exit(struct pool *pool, int wait_status, int *ret_status);
