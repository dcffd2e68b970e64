/* Runs a scheduler's client with a deadline and an environment of our own. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

struct toolbox {
    const char *path;       /* directories to search before the system's; or NULL */
    const char *slurm_conf; /* or NULL */
    const char *variable;   /* one more NAME=VALUE for the program, or NULL */
    int64_t deadline;       /* monotonic microseconds */
};

struct outcome {
    int status;
    const char *output, *errors;
};

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The program's full path, or NULL if it is not installed. */
const char *program_find(struct pool *pool, const struct toolbox *tools, const char *name);

/*
 * Fails if the program is missing, is killed, or passes the deadline; not for its exit status. For
 * root it also fails if another user could have replaced the program.
 */
int program_run(struct pool *pool, const struct toolbox *tools, const char *const *argv,
                struct outcome *ret, struct error *error);

/* Describes an exit status that the caller does not accept, with the program's first complaint. */
int program_fail(struct pool *pool, const char *name, const struct outcome *outcome,
                 struct error *error);

/* Runs the program for its output, and takes only an exit status of 0. */
int program_output(struct pool *pool, const struct toolbox *tools, const char *const *argv,
                   const char **ret, struct error *error);
