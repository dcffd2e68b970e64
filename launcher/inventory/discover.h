/* Finds the GPUs from what their drivers publish. */
#pragma once

#include "launcher/inventory/drivers.h"
#include "launcher/inventory/merge.h"
#include "launcher/inventory/topology.h"

#define NVIDIA_LAST_GPU_MINOR 247

struct discovery {
    struct pool *pool;
    const char *root;       /* put before /proc and /sys; "" for this machine */
    struct drivers drivers; /* for what /proc lacks: the MIG modes, and the slices' names */
    const struct topology *topology;

    struct gres_list gpus; /* whole GPUs by PCI address, then MIG slices, as Slurm orders them */
    struct strv unowned;   /* files of a GPU that no GRES brings: the DRM nodes of a MIG parent */
    struct gres_list integrated; /* graphics in the processor, which count only without a card */
};

void discover_gpus(struct discovery *discovery);

/* Gives a configured GRES the UUID, PCI address, DRM nodes and local cores of its device. */
void discovery_enrich(const struct discovery *discovery, struct gres *gres);

/* Changes when a GPU or a MIG slice comes or goes. It wakes no driver. */
uint32_t discovery_stamp(struct pool *pool, const char *root);

/* For the vendors' files */

void discover_nvidia(struct discovery *discovery);
void discover_amd(struct discovery *discovery);
void discover_other_drm(struct discovery *discovery);

struct gres *discovery_add(struct discovery *discovery, const char *model, const char *pci,
                           unsigned env);
/* Adds the card and render nodes that a sysfs drm directory lists. */
void discovery_add_drm_nodes(const struct discovery *discovery, const char *directory,
                             struct strv *files);
/* The value of a "Key: value" or "key value" line in a driver's file, or NULL. */
const char *driver_field(struct pool *pool, const char *content, const char *key);
/* The live MIG instances of a GPU, as paths below its capabilities: "gi1/ci0". */
struct strv nvidia_instances(struct pool *pool, const char *root, const char *gpu);
/* The file of such an instance, or of "gi1", on /dev/nvidiaGPU; NULL if there is none. */
const char *nvidia_capability(struct pool *pool, const char *root, unsigned gpu,
                              const char *instance);

/* These append what a driver tells now, and can hang: see ask_drivers.h. */
/* `last` has only identities. It stands in for the cards that NVML does not reach. */
void nvidia_query(struct pool *pool, const char *root, const char *library,
                  const struct drivers *last, struct drivers *drivers);
void amd_query(struct pool *pool, const char *root, struct drivers *drivers);
