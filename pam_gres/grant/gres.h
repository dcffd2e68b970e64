/* One unit of a node's inventory, or the part of it that a grant holds. */
#pragma once

#include "pam_gres/base/record.h"
#include "pam_gres/grant/members.h"

#define NO_INDEX (-1)

/* Which visibility variables a GPU gets: Flags= in gres.conf. */
enum {
    ENV_NVIDIA = 1 << 0,
    ENV_AMD = 1 << 1,
    ENV_INTEL = 1 << 2,
    ENV_OPENCL = 1 << 3,
    ENV_ALL = (1 << 4) - 1,
    ENV_BY_UUID = 1 << 4, /* env_uuid */
};

struct gres {
    const char *name, *type;
    int index;         /* position among the node's GRES of this name; NO_INDEX without files */
    int64_t count;     /* 1, unless it is a count-only GRES or the shards of one GPU */
    int64_t capacity;  /* in a grant: the count that the inventory has */
    struct strv files; /* those of gres.conf; DRM nodes follow */
    struct idset cpus; /* what it is bound to */
    const char *uuid;
    unsigned env;
    bool withheld;  /* in a grant: its files now belong to another slice or GPU */
    int64_t memory; /* of its GPU, in bytes; 0 if unknown */
    int64_t share;  /* in a lease: the bytes of that for its programs, if others have the rest */
    bool capped;    /* in a grant: gresd may have to put a limit on a cgroup for it */

    GRES_MORE_MEMBERS
};

/* A file that belongs to a GRES, and so opens only for its holders. */
struct device {
    const char *path;
    const char *number; /* as DeviceAllow= takes it: /dev/char/195:0; NULL while it is unknown */
    bool unlisted; /* gres.conf does not name it, so Slurm does not guard it: a GPU's DRM node */
};

extern const struct row_type gres_row, device_row;

/* A shard or mps: a count on the GPU that has the same index. */
bool gres_name_is_shared(const char *name);
bool gres_is_shared(const struct gres *gres);
/* Whether it gives the use of a GPU: whole, a slice, or shared. */
bool gres_is_gpu(const struct gres *gres);
bool gres_is_slice(const struct gres *gres);

/* How much of its device a grant's GRES is: `held` of `whole`. */
void gres_part(const struct gres *gres, int64_t *held, int64_t *whole);

/* "gpu 2 (tesla)", "8G of gpu 1", "3 shard of gpu 0 (a100)" or "2 license". */
void gres_describe(struct text *text, const struct gres *gres);
