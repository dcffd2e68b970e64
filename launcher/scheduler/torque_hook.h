/* What pbs_mom gives its prologue and epilogue. */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* As the members of struct scheduler. */
enum hook_phase torque_hook_phase(char *const *argv, const char **ret_reason);
int torque_hook_read(const struct scheduler_context *context, char *const *argv,
                     struct job_event *event, struct error *error);
