/* The last steps of a process that gresd has confined, and that is to become its command. */
#pragma once

#include "launcher/cli/cli.h"

/* gresd has seen that a filter is there; only this process can try what it denies. */
int read_back(struct cli *cli);

/* Sets each NAME=VALUE, and removes each NAME. */
void export_variables(struct pool *pool, const struct strv *variables);

/* Returns only if that fails, with the exit status, having said why. */
int become_command(struct cli *cli, char *const *command);
