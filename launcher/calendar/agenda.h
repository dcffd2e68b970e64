/* The calendar as people see it: who has what when, and the gaps. Pure. */
#pragma once

#include "launcher/calendar/timetable.h"

enum item_kind { ITEM_LEASE, ITEM_BOOKING, ITEM_MAINTENANCE };

extern const char *const item_kind_names[];

struct item {
    enum item_kind kind;
    const char *id, *user; /* NULL for the maintenance */
    uid_t uid;
    int64_t begin, end;  /* 0 for no end */
    const char *what;    /* the GRES that it has or asks for */
    const char *note;    /* of the maintenance, its reason */
    const char *warning; /* why a booking may not get its time, or NULL */
    bool yields;
    struct seats seats; /* of a booking, only a plan; none if it does not fit */
};

/* For so long, so many whole GPUs of one type are free, or have only runs that yield. */
struct gap {
    int64_t begin, end; /* 0 for no end */
    const char *type;   /* or NULL */
    int count;
};

struct agenda {
    const struct timetable *timetable;
    int64_t until;
    struct item *items; /* by their begin */
    size_t n_items;
    struct gap *gaps; /* the same */
    size_t n_gaps;
};

/* All that begins before `until`. */
struct agenda agenda_of(const struct timetable *timetable, const struct calendar *calendar,
                        int64_t until);

/* Whether the item has some of the GRES at this position, or of the same GPU. */
bool item_is_on(const struct agenda *agenda, const struct item *item, size_t position);
