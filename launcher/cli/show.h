/* What `gres show` prints of submitted runs. */
#pragma once

#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "launcher/state/runs.h"

/* One run in full, with the end of its log if it went wrong. */
void run_draw(struct screen *screen, const struct run *run, int64_t now);
/* A line for each. It reads no log. */
void runs_draw(struct screen *screen, const struct runs *runs, int64_t now);

/* A list with an object for each. It reads the queue, and for the tails the logs of failed runs. */
json_t *runs_json(struct pool *pool, const struct runs *runs, bool with_tails);
