/* NVIDIA GPUs and MIG slices: /proc has the files and numbers, NVML the names of slices. */
#pragma once

#include "launcher/inventory/discovery.h"
#include "launcher/inventory/nvml.h"

void discover_nvidia(struct discovery *discovery);

/* Gives each whole GPU that has NVLinks to others, and no Links= of its own, the counts. */
void nvidia_add_links(struct pool *pool, const struct drivers *drivers, struct gres_list *list);

/* Whether the driver has a card that its answer does not describe. */
bool nvidia_has_unknown_card(const struct discovery *discovery);

/* The files that the driver's cards have or will have, found without a word to the driver. */
void nvidia_add_possible_files(const struct discovery *discovery, struct strv *files);

/* How many of NVIDIA's GPUs on the PCI bus no driver has taken. */
unsigned nvidia_count_driverless(struct pool *pool, const char *root);

/*
 * Appends what the driver tells now, and can hang: see ask_drivers.h. `last` has only identities.
 * It stands in for the cards that NVML does not reach.
 */
void nvidia_query(struct pool *pool, const struct nvidia_source *source, const struct drivers *last,
                  struct drivers *drivers);
