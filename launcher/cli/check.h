/* `gres check`, for `gres setup`. */
#pragma once

#include "launcher/cli/cli.h"

/*
 * Prints the findings, less those that setup is about to mend, and returns the number of errors.
 * `exempt_groups` are those that the PAM files will have.
 */
int check_before_setup(struct cli *cli, const struct strv *exempt_groups);
