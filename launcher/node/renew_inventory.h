/* Builds the inventory again, which can take as long as a driver or slurmd does. */
#pragma once

#include "launcher/state/view.h"

enum {
    REFRESH_FORCE = 1 << 0,       /* build it though its inputs look unchanged */
    REFRESH_ACCEPT_LOSS = 1 << 1, /* root says that the node is meant to have no GPU left */
};

/* Whether the inputs of the view's inventory are unchanged. `node` is the record to be saved. */
bool inventory_is_current(struct view *view, const struct node *node);

/* Finds the running slurmd, and records it if it differs from the one on record. */
void follow_slurmd(struct view *view);

/* Returns 1 with a new inventory in `ret`, or 0 if the old one stands. `how` has REFRESH_ flags. */
int inventory_renew(struct view *view, const struct node *node, unsigned how,
                    struct inventory *ret);
