/*
 * The export: one record on the disk that everyone can read. It has what must hold after a boot
 * even if the database is locked or damaged.
 */
#pragma once

#include "launcher/state/view.h"

struct drain {
    const char *name;
    int index; /* when it was drained */
    const char *uuid, *pci;
    struct strv files;
    const char *reason;
    int64_t since; /* seconds since the epoch */
};

struct drains {
    struct drain *at;
    size_t n;
    const char *unknown; /* why the export does not read; any device may then be drained */
};

struct kept_fence {
    uid_t uid;
    int64_t since;
};

struct kept_reservation {
    const char *id;
    const char *record; /* its grant's, as text, so that one which does not read is still kept */
};

struct lasting {
    int64_t last_id; /* no lease's number is higher */
    struct drains drains;
    struct kept_fence *fences;
    size_t n_fences;
    struct kept_reservation *reservations;
    size_t n_reservations;
};

extern const struct row_type drain_row;

const char *lasting_path(const struct view *view, const char *name);

/*
 * Without an export the result is empty only if the directory is empty too. Returns -EPROTO for a
 * later version's.
 */
int lasting_load(const struct view *view, struct lasting *ret, struct error *error);
const char *lasting_format(struct pool *pool, const struct lasting *lasting);

int kept_reservation_read(struct pool *pool, const struct kept_reservation *kept, struct grant *ret,
                          struct error *error);

/* As the journal spells it. */
const char *boot_id(struct pool *pool);
