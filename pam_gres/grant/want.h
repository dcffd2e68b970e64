/* Lists such as gpu:a100:2,license:1, in requests, the policy and slurm.conf. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define WANTS_LIMIT 64

struct want {
    const char *name;
    const char *type; /* NULL for any */
    int64_t count;
    bool no_consume;
    int64_t rest; /* of a quota that shares have begun: the millionths left beyond `count` */
};

struct wants {
    struct want *at;
    size_t n;
};

/*
 * Appends the items of NAME[:TYPE][:COUNT][,...], or of Maui's GRES:NAME[@COUNT][:...].
 * Items with a count of 0 are kept: as a quota they mean "none".
 */
int wants_parse(struct pool *pool, const char *text, struct wants *wants, struct error *error);
