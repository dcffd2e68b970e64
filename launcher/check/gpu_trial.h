/* Starts CUDA in a scope that is limited as a login would be. Needs root. */
#pragma once

#include "launcher/state/view.h"

struct gpu_trial {
    const char *problem; /* why CUDA did not start or make its context; or NULL */
    bool untried;        /* the problem came before CUDA was reached */
    struct strv uuids;   /* that it showed */
};

/* With `with_variables`, CUDA_VISIBLE_DEVICES and its like are set as for a login. */
struct gpu_trial gpu_trial_run(struct view *view, const struct grant *grant, bool with_variables);

/* What is wrong with the outcome for this GPU, or with NULL for none; NULL if nothing is. Pure. */
const char *gpu_trial_fault(struct pool *pool, const struct gpu_trial *trial,
                            const struct gres *gpu);
