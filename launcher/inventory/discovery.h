/* The GPUs that have been found so far, to which each vendor's file adds. */
#pragma once

#include "launcher/inventory/drivers.h"
#include "launcher/inventory/merge.h"
#include "launcher/inventory/topology.h"

struct discovery {
    struct pool *pool;
    const char *root;       /* put before /proc and /sys; "" for this machine */
    struct drivers drivers; /* for what /proc lacks: the MIG modes, and the slices' names */
    const struct topology *topology;

    struct gres_list gpus; /* whole GPUs by PCI address, then MIG slices, as Slurm orders them */
    struct strv unowned;   /* files of a GPU that no GRES brings: the DRM nodes of a MIG parent */
    struct gres_list integrated; /* graphics in the processor, which count only without a card */
};

struct gres *discovery_add(struct discovery *discovery, const char *model, const char *pci,
                           unsigned env);
/* Whether it has found more than integrated graphics. */
bool discovery_has_cards(const struct discovery *discovery);
/* Adds the card and render nodes that a sysfs drm directory lists. */
void discovery_add_drm_nodes(const struct discovery *discovery, const char *directory,
                             struct strv *files);
