#include "launcher/gresd/chore.h"

#define TIMER_ACCURACY 1000

int chore_add(struct chore *chore, sd_event *event, uint64_t due, sd_event_time_handler_t on_due,
              void *data)
{
    return sd_event_add_time(event, &chore->timer, CLOCK_MONOTONIC, due, TIMER_ACCURACY, on_due,
                             data);
}

void chore_schedule(struct chore *chore, int64_t delay)
{
    uint64_t due = (uint64_t)(monotonic_usec() + delay), planned;

    if (sd_event_source_get_enabled(chore->timer, NULL) > 0 &&
        sd_event_source_get_time(chore->timer, &planned) >= 0 && planned <= due)
        return;
    (void)sd_event_source_set_time(chore->timer, due);
    (void)sd_event_source_set_enabled(chore->timer, SD_EVENT_ONESHOT);
}

void chore_begin(struct chore *chore, const struct work *work)
{
    chore->again = chore->running;
    if (chore->running)
        return;
    chore->running = worker_start(sd_event_source_get_event(chore->timer), work) >= 0;
    if (!chore->running)
        chore_schedule(chore, CHORE_RETRY_DELAY);
}

void chore_end(struct chore *chore)
{
    chore->running = false;
    if (chore->again)
        chore_schedule(chore, 0);
    chore->again = false;
}
