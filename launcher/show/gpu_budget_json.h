/* The `gpu_memory` objects of --json. Each is null for a GRES without a known size. */
#pragma once

#include "launcher/show/gpu_budget.h"
#include "launcher/show/json.h"

/* What does not depend on the holders: size, usable, max_share and kept_by. */
json_t *json_gpu_memory(struct share_rules rules, const struct gres *gpu);
/* Those, and leased, used, free, largest_share and shares. */
json_t *json_budget(struct share_rules rules, const struct budget *budget);
