/* What only the programs do with grants, GRES and requests. */
#pragma once

#include "pam_gres/grant/grant.h"
#include "pam_gres/grant/request.h"
#include "pam_gres/grant/want.h"

/* Whether the scheduler's own commands would take the word for this grant. */
bool grant_is_called(const struct grant *grant, const char *word);
/*
 * The present, on the clock that the grant's times use. For a job that is the date. For a lease it
 * follows the monotonic clock, so that setting the date neither ends nor lengthens the lease.
 */
int64_t grant_now(const struct grant *grant);
/* The monotonic time at which that clock will show these seconds. */
int64_t grant_deadline(const struct grant *grant, int64_t seconds);
void grant_write(struct text *body, const struct grant *grant);

/* Whether both describe the same inventory entry. */
bool gres_same(const struct gres *a, const struct gres *b);

/* Whether it has a share, shards or mps. */
bool grant_shares_a_gpu(const struct grant *grant);

/* How much of its device a grant's GRES is, from 0 to 1. */
double gres_fraction(const struct gres *held);

/* Whether the request asks for any GRES, CPUs or memory. */
bool request_asks(const struct request *request);
bool request_names_gres(const struct request *request);

const char *wants_format(struct pool *pool, const struct wants *wants);

/* A GPU or a MIG slice, and not its shards or mps. */
bool gres_is_whole_gpu(const struct gres *gres);
