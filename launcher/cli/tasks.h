/* The runs that one gres submit makes: those of --array, or the lines of --file. */
#pragma once

#include "launcher/state/submission.h"
#include "pam_gres/base/file.h"

/* Slurm's forms: 0-9, 1,3,5-7, 0-15:4, each with an optional %N. Just %N gives no tasks. Pure. */
int tasks_of_array(struct pool *pool, const char *text, struct tasks *ret, int *ret_most_at_once,
                   struct error *error);

/* A task for each line that has a command; its index is the line's number. "-" is stdin. */
int tasks_of_file(struct pool *pool, const char *path, struct tasks *ret, struct error *error);
/* The same for a file that has been read. Pure. */
int tasks_of_text(struct pool *pool, const struct file *file, struct tasks *ret,
                  struct error *error);
