/* Work that gresd repeats in a worker, one at a time. Requests that come meanwhile are merged. */
#pragma once

#include "launcher/gresd/worker.h"

#define CHORE_SECONDS 120
#define CHORE_RETRY_DELAY (5 * USEC_PER_SEC)

struct chore {
    sd_event_source *timer;
    bool running, again;
};

/* `due` is monotonic; UINT64_MAX for never. */
int chore_add(struct chore *chore, sd_event *event, uint64_t due, sd_event_time_handler_t on_due,
              void *data);
/* Moves the chore's timer forward, never back. */
void chore_schedule(struct chore *chore, int64_t delay);

void chore_begin(struct chore *chore, const struct work *work);
/* Schedules it at once if it was asked for while it ran. */
void chore_end(struct chore *chore);
