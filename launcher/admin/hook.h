/* gres hook: a job's start and end, for the scripts in /etc/gres. */
#pragma once

#include "launcher/cli/cli.h"

int hook_run(struct cli *cli);
