/* Points in time, as people write and read them, in the caller's time zone. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

/* 2025-03-01, 2025-03-01 14:30[:00], now, today, yesterday, 7d (ago), or @SECONDS. */
int moment_parse(const char *text, int64_t now, int64_t *ret, struct error *error);

/* "2025-03-01 14:30". */
const char *moment_format(struct pool *pool, int64_t moment);
