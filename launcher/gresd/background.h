/* Decides when gresd ticks, reconciles, asks and runs errands. Like requests are merged. */
#pragma once

#include "launcher/gresd/errands.h"
#include "launcher/gresd/keeper.h"
#include "launcher/gresd/watch.h"

struct background {
    sd_event *event;
    struct chore ticking, reconciling, asking, watching_memory, watching_shares, metering;
    sd_event_source *date_timer; /* for the calendar: it follows a step of the clock */
    unsigned how, how_running;   /* RECONCILE_ flags for the next run, and for the current one */
    int64_t next_question;       /* monotonic: the scheduler is not asked before this */
    int64_t last_sample;         /* monotonic: when the meter last began */
    bool has_no_marks;           /* the last watch of the memory has cleared up after itself */
    bool has_shares;             /* as of the last tick */
    struct runners runners;
    struct keeper keeper;
    struct exit_watch exits;
    struct path_watch configuration, wake_file;
};

/* Begins with a full reconcile. */
int background_start(struct background *background, sd_event *event);

void background_tick(struct background *background);
void background_reconcile(struct background *background, unsigned how);
