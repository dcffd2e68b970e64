/* Numbers, counts, memory sizes and durations, as people write and read them. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

/* Reads decimal digits and moves past them. False if there are none or they overflow. */
bool scan_number(const char **cursor, int64_t *ret);

/* Decimal digits and nothing else, up to `limit`. NULL is no number. */
bool parse_number(const char *text, int64_t limit, int64_t *ret);

/* A count with Slurm's suffixes: K and KiB are 1024, KB is 1000, and so on up to P. */
int parse_count(const char *text, int64_t *ret, struct error *error);

/* Bytes. A bare number is MiB, as in Slurm, and every suffix is a power of 1024. */
int parse_size(const char *text, int64_t *ret, struct error *error);

/* Seconds, from Slurm's forms (MIN, MIN:SEC, H:M:S, D-H, D-H:M, D-H:M:S) or 1h30m, 0.5d, 1w. */
int parse_duration(const char *text, int64_t *ret, struct error *error);

const char *format_size(struct pool *pool, int64_t bytes);
/* The two largest units: 45s, 5m30s, 2h05m, 3d04h. */
const char *format_duration(struct pool *pool, int64_t seconds);
