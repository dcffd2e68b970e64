/* Two small records that only `gres metrics` reads. */
#pragma once

#include "launcher/state/view.h"

struct refusal_count {
    const char *cause; /* as GRES_CAUSE */
    int64_t count;
};

struct refusals {
    int64_t count; /* with those of a release that logged no cause */
    struct refusal_count *by_cause;
    size_t n_causes;
    const char *cursor; /* of the journal's last entry that is in the count */
};

/* In monotonic microseconds; 0 if that has not happened since the boot. */
struct scheduler_contact {
    int64_t answered, failed;
};

extern const struct row_type refusals_row, refusal_count_row, contact_row;

/* Both are empty if there is no record. */
struct refusals refusals_load(const struct view *view);
struct scheduler_contact scheduler_contact_load(const struct view *view);
