/* One unit of a node's inventory, or the part of it that a grant holds. */
#pragma once

#include "pam_gres/base/record.h"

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
    struct strv files; /* the first n_named are those of gres.conf; DRM nodes follow */
    unsigned n_named;
    struct idset cores, cpus; /* what it is bound to: Slurm's and the kernel's numbers */
    const char *uuid, *pci, *links;
    unsigned env;
    bool cores_configured; /* by Cores=, and not by the hardware */
    bool no_consume;
    bool withheld; /* in a grant: its files now belong to another slice or GPU */

    /* Known only where the configuration was just read. */
    struct place place;
    struct idset local_cores; /* by the hardware */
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

/* "gpu 2 (tesla)", "3 shard of gpu 0 (a100)" or "2 license". */
void gres_describe(struct text *text, const struct gres *gres);
