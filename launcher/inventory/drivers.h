/* What the GPUs' drivers have told: identities, loads, and who has a context. Pure. */
#pragma once

#include "launcher/inventory/merge.h"

/* The inode, fixed by the kernel, of the pid namespace in which the drivers count. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU
#define MPS_SERVER "nvidia-cuda-mps" /* as far as the kernel keeps the name */

/* A GPU or a MIG slice. */
struct driver_gpu {
    const char *file; /* /dev/nvidiaN, the capability of a compute instance, or a render node */
    const char *name, *uuid, *pci;
    unsigned minor; /* the N of /dev/nvidiaN; not NVML's own index */
    bool mig_enabled, is_slice;
    unsigned gpu_instance, compute_instance;
    int load; /* percent, or -1 */
    int64_t memory_used, memory_total;
    bool lists;    /* all of its contexts are in the answer */
    bool orphaned; /* it has a user that the list does not name, such as a dead maker's child */
    bool lost;     /* the driver has the card, and cannot reach it */
};

struct gpu_context {
    const char *file; /* of its driver_gpu */
    pid_t pid;
    int64_t memory; /* bytes; 0 if unknown */
    bool only_draws;
};

struct drivers {
    int64_t asked, took; /* monotonic microseconds */
    bool complete;       /* NVML has named every GPU that works */
    struct driver_gpu *gpus;
    size_t n_gpus;
    struct gpu_context *contexts;
    size_t n_contexts;
    const char *silence; /* not stored: why this is only what is left of an earlier answer */
};

/* The driver's GPU that an entry of the inventory or of a grant gives the use of, or NULL. */
const struct driver_gpu *drivers_find(const struct drivers *drivers, const struct gres *gres);
/* Whether every user of the entry is known by a context, so that descriptors need not decide. */
bool drivers_know_users(const struct drivers *drivers, const struct gres *gres);
/* The files of all such entries. */
struct strv drivers_known_files(struct pool *pool, const struct drivers *drivers,
                                const struct gres_list *list);
bool drivers_have_lost(const struct drivers *drivers, const struct gres *gres);
/* Whether the process has a context on the GPU of one of the files. */
bool drivers_show_context(const struct drivers *drivers, pid_t pid, const struct strv *files);
/* Adds the context, or merges it with the one that the process has on that GPU. */
void drivers_add_context(struct pool *pool, struct drivers *drivers, struct gpu_context context);
/* Changes when a GPU's or a slice's identity or a MIG mode does, and with nothing else. */
uint32_t drivers_identity(struct pool *pool, const struct drivers *drivers);
/* Drops what does not keep: the loads and the contexts. */
void drivers_keep_identities(struct drivers *drivers);

void drivers_write(struct text *body, const struct drivers *drivers);
int drivers_read(const struct record *record, struct drivers *ret, struct error *error);
