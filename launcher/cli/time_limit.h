/* A time limit on the command line. */
#pragma once

#include "pam_gres/base/quantity.h"

/* For a time such as 8:00, which looks like hours and is minutes, says so; else NULL. Pure. */
const char *time_limit_doubt(struct pool *pool, const char *text);

/* parse_duration(), which also tells the user of that doubt. */
int time_limit_parse(struct pool *pool, const char *text, int64_t *ret, struct error *error);
