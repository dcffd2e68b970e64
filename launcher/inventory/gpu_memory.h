/* GPUs whose memory the kernel has as a NUMA node, and so counts as RAM: GH200 and GB200. */
#pragma once

#include "launcher/inventory/inventory.h"

/* The sum, in bytes, of a figure such as "MemFree:" over those nodes. */
int64_t gpu_memory_figure(const struct inventory *inventory, const char *key);

/* The node's RAM, without them. */
int64_t node_memory(const struct inventory *inventory);

/* The nodes of the GPUs that are not among these files. */
struct idset gpu_memory_closed(const struct inventory *inventory, const struct strv *files);
