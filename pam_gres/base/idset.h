/* A set of small numbers: CPUs, cores, sockets or GRES indexes. Its text form is "0-3,8". */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

#define IDSET_SIZE 4096

struct idset {
    uint64_t words[IDSET_SIZE / 64];
};

#define EACH_ID(id, set) \
    for (int id = idset_next((set), 0); id >= 0; id = idset_next((set), id + 1))

/* Ids outside 0 to IDSET_SIZE - 1 are never members. */
void idset_add(struct idset *set, int id);
bool idset_has(const struct idset *set, int id);
/* The lowest member that is at least `from`, or -1. */
int idset_next(const struct idset *set, int from);
int idset_count(const struct idset *set);
bool idset_empty(const struct idset *set);
bool idset_equal(const struct idset *a, const struct idset *b);
bool idset_within(const struct idset *inner, const struct idset *outer);

/* The ids from 0 to count - 1. */
struct idset idset_below(int count);
void idset_merge(struct idset *set, const struct idset *other);
struct idset idset_common(const struct idset *a, const struct idset *b);
struct idset idset_without(const struct idset *a, const struct idset *b);

int idset_parse(const char *text, struct idset *ret, struct error *error);
const char *idset_format(struct pool *pool, const struct idset *set);
