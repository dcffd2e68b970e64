/* The workers that each serve one grant: its end, following its job, or starting its run. */
#pragma once

#include "launcher/gresd/chore.h"
#include "launcher/upkeep/wakeups.h"

struct runners {
    struct runner *first;
    struct chore *ticking; /* it follows each errand */
};

/* Does nothing if that errand is under way, or too many of its kind are. */
void errand_start(struct runners *runners, const struct errand *errand);
