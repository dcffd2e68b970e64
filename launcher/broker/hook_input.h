/* What a scheduler gives its hooks: variables, and only so much time. */
#pragma once

#include "launcher/broker/hooks.h"

enum slurm_phase { SLURM_NO_PHASE, SLURM_PROLOG, SLURM_EPILOG };

/* By the hook's argument, or if that is NULL, by SLURM_SCRIPT_CONTEXT. */
enum slurm_phase slurm_hook_phase(const char *argument);

/* One host can run the slurmd of several nodes. */
bool slurm_hook_is_for_another_node(const struct broker *broker);

int slurm_hook_read_job(struct broker *broker, struct hooked_job *job, struct idset *gpus);

/* Here and not in the scripts, where starting timeout(1) would add half to the prolog's time. */
void hook_limit_time(void);
