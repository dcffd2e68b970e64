/* Two small records that only `gres metrics` reads. */
#pragma once

#include "launcher/state/view.h"

struct refusals {
    int64_t count;
    const char *cursor; /* of the journal's last entry that is in the count */
};

/* In monotonic microseconds; 0 if that has not happened since the boot. */
struct scheduler_contact {
    int64_t answered, failed;
};

/* Both are empty if there is no record. */
struct refusals refusals_load(const struct view *view);
struct scheduler_contact scheduler_contact_load(const struct view *view);

int refusals_save(struct view *view, const struct refusals *refusals);
void scheduler_contact_note(const struct view *view, bool answered);
