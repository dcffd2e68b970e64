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

    /* These outlast a silence. */
    int64_t size, usable; /* bytes: its memory, and that less what the driver reserves */
    bool has_figures;     /* the driver tells each process's memory */
    bool has_limits;      /* the driver has a call that limits a cgroup's memory */

    /* Of a whole card */
    const char *sickness; /* why no work should start on it, or NULL */
    const char *signs;    /* lesser trouble, or NULL */
    int64_t ecc_errors;   /* uncorrected, since the driver was loaded */
    bool stays_awake;     /* so a question starts nothing: persistence mode */
    struct strv peers;    /* the PCI address at the other end of each NVLink */
    int memory_node;      /* the NUMA node that is its memory; 0 if there is none */
};

struct gpu_context {
    const char *file; /* of its driver_gpu */
    pid_t pid;
    int64_t memory; /* bytes; 0 if unknown */
    bool only_draws;
};

struct drivers {
    int64_t asked, took; /* monotonic microseconds */
    int64_t slowest;     /* the most that any answer since the boot took */
    unsigned hardware;   /* discovery_stamp() as the question began */
    bool complete;       /* NVML has named every GPU that works */
    bool was_in_use;     /* a process was computing on a GPU */
    const char *fault;   /* "cause; cure" while no program can start on NVIDIA's GPUs */
    struct driver_gpu *gpus;
    size_t n_gpus;
    struct gpu_context *contexts;
    size_t n_contexts;

    /* Not stored */
    const char *silence; /* why this is only what is left of an earlier answer */
    bool hangs;          /* the silence is more than slowness */
    bool outdated;       /* and no earlier answer is about the present hardware */
    bool doubted;        /* and work has failed since the last answer began */
};

/* The driver's GPU that an entry of the inventory or of a grant gives the use of, or NULL. */
const struct driver_gpu *drivers_find(const struct drivers *drivers, const struct gres *gres);
/* Whether every user of the entry is known by a context, so that descriptors need not decide. */
bool drivers_know_users(const struct drivers *drivers, const struct gres *gres);
/* The files of all such entries. */
struct strv drivers_known_files(struct pool *pool, const struct drivers *drivers,
                                const struct gres_list *list);
bool drivers_have_lost(const struct drivers *drivers, const struct gres *gres);
/* Whether the file is /dev/nvidiaN. */
bool is_nvidia_card(const char *file);
/* The card that the entry is, or is a part of; of several, a sick one. Empty if there is none. */
struct driver_gpu drivers_card_of(const struct drivers *drivers, const struct gres *gres);
/* The driver's fault if the entry needs that driver, or NULL. */
const char *drivers_fault_for(const struct drivers *drivers, const struct gres *gres);
/* Whether a question would start a GPU that sleeps. */
bool drivers_wake_gpus(const struct drivers *drivers);
/* Whether the process has a context on the GPU of one of the files. */
bool drivers_show_context(const struct drivers *drivers, pid_t pid, const struct strv *files);
/* Adds the context, or merges it with the one that the process has on that GPU. */
void drivers_add_context(struct pool *pool, struct drivers *drivers, struct gpu_context context);
/* Changes with what the inventory takes from the drivers, and with nothing else. */
uint32_t drivers_identity(struct pool *pool, const struct drivers *drivers);
/* Changes with that, with the hardware, and when a GPU falls ill or recovers. */
uint32_t drivers_news(struct pool *pool, const struct drivers *drivers);
/* Drops what does not keep: the loads and the contexts. */
void drivers_keep_identities(struct drivers *drivers);

void drivers_write(struct text *body, const struct drivers *drivers);
int drivers_read(const struct record *record, struct drivers *ret, struct error *error);
