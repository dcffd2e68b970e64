/* What a process hands down to a program that it executes, and that anyone may set. */
#pragma once

#include "pam_gres/base/idset.h"

struct traits {
    struct idset ignored_signals, blocked_signals;
    unsigned personality;
    int64_t timer_slack; /* nanoseconds */
    bool no_huge_pages;
    int memory_policy; /* as numactl sets it */
    struct idset memory_nodes;
};

struct traits traits_of_self(void);

/* The kernel may refuse one, such as a NUMA node that is gone. That one is then left out. */
void traits_adopt(const struct traits *traits);
