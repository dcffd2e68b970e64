/* The inventory while a driver is slow, unloaded or broken. */
#pragma once

#include "launcher/inventory/discovery.h"
#include "launcher/inventory/inventory.h"

/*
 * Why the GPUs of `last` are not among the `listed` GRES, if their driver is the cause; else NULL.
 * `listed` is NULL if no list could be made.
 */
const char *driver_loss(const struct discovery *discovery, const struct inventory *last,
                        const struct gres_list *listed);

/* Gives the inventory the GRES of `last`. Cards that it lacks are closed to all. */
void inventory_await_driver(const struct discovery *discovery, const struct inventory *last,
                            const char *cause, struct inventory *inventory);
