/* A write to a frozen file system hangs beyond the reach of any signal. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

/* Has a child touch the directory. A child that hangs keeps the caller's locks until it is free. */
int directory_try_write(struct pool *pool, const char *path, int64_t patience_usec,
                        struct error *error);
