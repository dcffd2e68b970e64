/* What gres check looks at under OpenPBS. */
#pragma once

#include <jansson.h>

#include "launcher/scheduler/scheduler.h"

void pbs_check_server(struct findings *findings, const struct scheduler_context *context);
/* `hooks` is the directory to which the server copies them, and `shipped` our own copy. */
void pbs_check_hooks(struct findings *findings, const char *hooks, const char *shipped,
                     enum severity unwired);
/* Judge what `pbsnodes -F json` and `qstat -B -f -F json` print. Pure. */
void pbs_check_counts(struct findings *findings, const struct inventory *inventory,
                      const char *node, const json_t *answer);
void pbs_check_suspension(struct findings *findings, const json_t *answer);
