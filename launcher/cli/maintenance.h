/* The maintenance of the whole node, for gres drain --all and for those who ask for a GPU. */
#pragma once

#include "launcher/cli/cli.h"

/* Repeats what a login is told, if a maintenance is planned. */
void maintenance_remind(struct cli *cli);

/* Returns once the maintenance has begun and no lease is left. It says what it waits for. */
int maintenance_await(struct cli *cli);
