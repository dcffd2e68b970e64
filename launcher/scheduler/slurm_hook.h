/* What slurmd gives its prolog and epilog. This needs libc alone, for gres-slurm-hook. */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* Empty files beside the records, dated by the last call that slurmd made to the hook. */
#define PROLOG_MARK "prolog-ran"
#define EPILOG_MARK "epilog-ran"

/* An end as Slurm prints it, in seconds; 0 for none. */
int64_t slurm_job_end(int64_t start, const char *end);

/* As the members of struct scheduler. */
enum hook_phase slurm_hook_phase(char *const *argv, const char **ret_reason);
int slurm_hook_read(const struct scheduler_context *context, char *const *argv,
                    struct job_event *event, struct error *error);
