/* What conf/hooks/pbs_hook.py passes on: the job's id, user and pid, and on stdin its JSON. */
#pragma once

#include "launcher/scheduler/scheduler.h"

#define PBS_HOOK_NAME "pam_gres"
#define PBS_HOOK_EVENTS \
    "execjob_begin,execjob_launch,execjob_attach,execjob_abort,execjob_end,exechost_periodic"
#define PBS_HOOK_ALARM "120"

/* As the members of struct scheduler. */
enum hook_phase pbs_hook_phase(char *const *argv, const char **ret_reason);
int pbs_hook_read(const struct scheduler_context *context, char *const *argv,
                  struct job_event *event, struct error *error);
