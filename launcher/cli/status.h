/* What `gres status` shows, and its two forms. */
#pragma once

#include "launcher/broker/usage.h"
#include "launcher/show/json.h"
#include "launcher/show/occupancy.h"
#include "launcher/show/screen.h"

struct status {
    const struct node *node;
    const struct inventory *inventory;
    struct census census;
    struct usage usage;
    const char *usage_problem; /* why gresd did not give it */
    uid_t viewer;
    int64_t now;
};

/* The GPU's load, or NULL if its driver does not tell. */
const struct load *status_load_of(const struct status *status, const struct gres *gres);

void status_draw(struct screen *screen, const struct status *status);
json_t *status_json(struct pool *pool, const struct status *status);
