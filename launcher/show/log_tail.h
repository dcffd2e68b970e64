/* The last lines of a run's log, fit for a terminal. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define TAIL_LINES 10

/*
 * Each line as a terminal would have left it: a progress bar's last state, without colours. Other
 * control characters become '?'. `is_cut` says that the bytes are not the whole log. Pure.
 */
struct strv log_tail_of(struct pool *pool, const char *bytes, size_t size, bool is_cut);

/*
 * The owner of a run chooses its log's path, and root reads it too. So this takes only a regular
 * file of that owner. A file system that hangs gives -ETIMEDOUT.
 */
int log_tail_read(struct pool *pool, const char *path, uid_t owner, struct strv *ret,
                  struct error *error);
