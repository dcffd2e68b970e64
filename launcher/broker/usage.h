/* What `gres status` needs root for: the rows of the Usage method. */
#pragma once

#include "launcher/inventory/merge.h"
#include "launcher/inventory/nvml.h"

/* Of the gpu with this index, as its driver tells. */
struct load {
    int index;
    int percent; /* -1 if unknown */
    int64_t memory_used, memory_total;
};

/* A process that has GRES files open without a grant. */
struct stray {
    pid_t pid;
    uid_t uid;
    const char *user, *command;
    struct strv files;
};

struct usage {
    struct load *loads;
    size_t n_loads;
    struct stray *strays;
    size_t n_strays;
};

/* Appends a load for each GPU that NVML lists, or that amdgpu has under `root`/sys. */
void usage_add_loads(struct pool *pool, const struct gres_list *list,
                     const struct nvml_devices *nvidia, const char *root, struct usage *usage);

int usage_read(const struct record *record, struct usage *ret, struct error *error);
