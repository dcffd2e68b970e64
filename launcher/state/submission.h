/* What one gres submit asks for beyond its request. It comes in the call's descriptor. Pure. */
#pragma once

#include "pam_gres/base/record.h"

#define MOST_TASKS 10000
#define LINE_LIMIT (128 << 10) /* the kernel's for one argument, with the NUL */

struct task {
    int index;
    const char *line; /* for the shell, or NULL for the submission's command */
    int64_t retry_of; /* no field: the number of the run that it repeats, or 0 */
};

struct tasks {
    struct task *at;
    size_t n;
};

struct submission {
    const char *command, *directory; /* as in struct run */
    const char *after, *after_any;   /* as in the ticket */
    int most_at_once;
    bool notifies;
    struct tasks tasks; /* none for a single run */
    const char *launch; /* a record of its own, which follows the submission's */
};

const char *submission_format(struct pool *pool, const struct submission *submission);
int submission_parse(struct pool *pool, const char *text, struct submission *ret,
                     struct error *error);
