/* Whether Slurm calls our hook, and is set to work with it. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "launcher/util/findings.h"

/* `state` is the directory in which the hook leaves its marks. */
void check_slurm_hooks(struct findings *findings, const struct inventory *inventory,
                       const char *state, enum severity unwired);
