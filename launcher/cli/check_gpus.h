/* gres check --gpus */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/util/findings.h"

/* Tries each free NVIDIA GPU under confinement, and then none. Every outcome is a finding. */
void check_gpus(struct cli *cli, struct findings *findings);
