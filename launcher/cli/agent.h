/* What the programs share that gresd starts for a run: its supervisor and its notifier. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/cli/launch.h"

/* Waits for a gresd that is down. `rows` may be NULL. */
int agent_call(struct cli *cli, const char *method, const struct call *call, struct reply *ret,
               struct record *rows);

/* For a method that hands over a run. Returns 1 if it is only a trial. */
int agent_fetch(struct cli *cli, const char *method, struct call call, struct run *ret,
                struct launch *ret_launch);

/*
 * Becomes the line for the shell, or without one the launch's command, with what its submitter
 * had and these variables. It returns only if that fails, with the exit status.
 */
int agent_become(struct cli *cli, const struct run *run, struct launch *launch, const char *line,
                 struct strv variables);
