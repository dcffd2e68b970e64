/* The device list: from the majors in use and the GRES files to what DeviceAllow= must say. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "pam_gres/grant/node.h"

struct device_node {
    const char *path;
    bool block;
    unsigned major, minor;
};

struct device_nodes {
    struct device_node *at;
    size_t n;
};

/* What the kernel has: the text of /proc/devices, and the nodes under /dev. */
struct device_survey {
    const char *majors;
    const char *capabilities; /* NVIDIA's sys-minors, or NULL */
    struct device_nodes nodes;
};

/* Every file of the inventory, once. */
struct strv inventory_files(struct pool *pool, const struct inventory *inventory);

/* Looks at this machine. The guarded files are followed even where they are links. */
struct device_survey devices_survey(struct pool *pool, const struct strv *guarded);

/* Fills in the node's devices and open_devices. */
void devices_compute(struct pool *pool, const struct device_survey *survey,
                     const struct strv *guarded, struct node *node);

/* Whether there is no file of this name. */
bool device_is_missing(const char *path);

/* Creates the files that NVIDIA's libraries would create on first use. */
void nvidia_create_devices(struct pool *pool, const struct strv *guarded);

/* Whether the driver is loaded but its unified-memory module, which CUDA needs, is not yet. */
bool nvidia_lacks_uvm(struct pool *pool);
