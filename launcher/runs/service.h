/* The service in which a submitted run's supervisor runs as its user. */
#pragma once

#include "launcher/state/runs.h"

/* Queues its start. `unit` is run_unit(), or run_trial_unit(). */
int run_service_start(struct view *view, const struct run *run, const char *unit);
