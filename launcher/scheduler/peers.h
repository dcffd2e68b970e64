/* The other hosts of a job. */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* By whole labels: node1 is node1.example.org, and is not node10. */
bool is_same_host(const char *a, const char *b);

/* The names and addresses of the other hosts in a job's host list. */
struct strv job_peers(const struct scheduler_context *context, const char *hosts);
