/* Decides when gresd tends, reconciles and ends grants. Requests for the same chore are merged. */
#pragma once

#include "launcher/broker/watch.h"

struct chore {
    sd_event_source *timer;
    bool running, again;
};

struct keeper {
    sd_event *event;
    struct chore tending, reconciling;
    unsigned how, how_running; /* RECONCILE_ flags for the next run, and for the current one */
    struct ender *enders;
    struct exit_watch exits;
    struct path_watch configuration, wake_file;
};

/* Begins with a full reconcile. */
int keeper_start(struct keeper *keeper, sd_event *event);

void keeper_tend(struct keeper *keeper);
void keeper_reconcile(struct keeper *keeper, unsigned how);
