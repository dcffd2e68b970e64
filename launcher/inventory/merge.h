/* From the lines of gres.conf to the node's numbered list of GRES. */
#pragma once

#include "launcher/inventory/gres_conf.h"
#include "launcher/inventory/slurm_conf.h"

#define GRES_PER_NAME_LIMIT 1024

struct gres_list {
    struct gres *at;
    size_t n;
};

/* Stops at INT64_MAX, as a file can give counts of any size. */
static inline void count_add(int64_t *sum, int64_t count)
{
    *sum += min_of(count, INT64_MAX - *sum);
}

/*
 * slurm.conf decides what exists and in which order, as in slurmd. With `slurm` NULL, every
 * line counts.
 */
int gres_merge(struct pool *pool, const struct gres_conf *conf, const struct slurm_conf *slurm,
               struct gres_list *ret, struct error *error);

/* Fails for the lines that slurmd dies of before it merges or detects anything. */
int gres_conf_check_alike(struct pool *pool, const struct gres_conf *conf,
                          const struct slurm_conf *slurm, struct error *error);

/* Appends one GRES for each file of the record, numbered after those of the same name. */
int gres_list_add_record(struct pool *pool, struct gres_list *list,
                         const struct gres_record *record, struct error *error);

/* Appends `count` shards or mps on the GPU, unless that is 0. */
void gres_list_add_shares(struct pool *pool, struct gres_list *list, struct gres gpu,
                          const char *name, int64_t count);

/* By name and index, with those that are only a count last. */
void gres_list_sort(struct gres_list *list);

struct gres *gres_list_find(const struct gres_list *list, const char *name, int index);
/* The first that has the file and is no shard or mps, or NULL. */
const struct gres *gres_list_with_file(const struct gres_list *list, const char *file);
/* Counting from 0 among those of the name; for shards, that skips the GPUs without any. */
const struct gres *gres_list_nth(const struct gres_list *list, const char *name, int position);
