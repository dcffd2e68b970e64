/* What a submitted run executes, as gres submit writes it and its supervisor reads it. Pure. */
#pragma once

#include "launcher/cli/traits.h"
#include "launcher/state/runs.h"

struct launch {
    const char *directory;
    unsigned umask;
    struct strv command; /* empty if each run has a line for the shell */
    struct strv environment;
    const char *shell, *notify;
    struct traits traits;
};

const char *launch_format(struct pool *pool, const struct launch *launch);
int launch_parse(struct pool *pool, const char *text, struct launch *ret, struct error *error);

/* The user's shell if it reads what sh reads; else sh. */
const char *shell_for_lines(const char *usual);

/* The path of its log: the id stands for each %j, and in an array the index for each %a. */
const char *run_log(struct pool *pool, const struct run *run);

/* The words as a shell would need them typed, cut at `limit` bytes. */
const char *command_text(struct pool *pool, char *const *words, size_t limit);

/* "its command exited with status 3". `ret_status` is as a shell's $?. */
const char *describe_exit(struct pool *pool, int wait_status, int *ret_status);
