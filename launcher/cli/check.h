/* `gres check`, for `gres setup`. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/util/findings.h"

/* The findings, less those that setup is about to mend, under the groups and policy to come. */
struct findings check_before_setup(struct cli *cli, const struct strv *exempt_groups,
                                   const struct policy *policy, bool with_docker);

/* The errors that can be found at once, without the scheduler, the GPU driver or the directory. */
struct findings check_health(struct cli *cli, bool wakes_no_gpu);
