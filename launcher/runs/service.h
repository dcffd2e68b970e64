/* The services in which gres acts for a run, as its user. */
#pragma once

#include "launcher/state/runs.h"

enum run_service { RUN_SUPERVISOR, RUN_TRIAL, RUN_NOTIFIER };

/* Queues the service's start. It is no failure if the service exists already. */
int run_service_start(struct view *view, const struct run *run, enum run_service kind);
/* For a run that has no lease: it first sets its user's fence, and checks its groups. */
int run_service_start_unleased(struct view *view, struct run *run, enum run_service kind);
