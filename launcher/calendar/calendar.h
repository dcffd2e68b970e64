/* The bookings and the maintenance, and their record. */
#pragma once

#include "launcher/state/view.h"
#include "pam_gres/grant/request.h"

#define CALENDAR_FILE "calendar"
/* Below the state directory. pam_motd shows it at a login. */
#define MAINTENANCE_NOTICE "../motd.d/pam-gres"

struct booking {
    const char *id; /* that its reservation will have */
    uid_t uid;
    const char *user;
    bool is_local;      /* /etc/passwd had the account */
    int64_t begin, end; /* by the date; its GRES are free again at the end, grace and all */
    int64_t token;

    /* As in struct request, which is too large to read a thousand times at each request */
    const char *gres, *indexes, *note;
    int64_t gpu_share, least_gpu_memory, memory;
    int cpus;
    enum binding binding;

    /* Its user's terms when it was made */
    const char *quota;
    int64_t grace, idle_time;
    int idle_load;
    bool by_root; /* so it counts against no limit of its user's */

    const char *seats;   /* the GRES that are planned for it, as timetable.c writes them */
    const char *trouble; /* why it no longer fits, or NULL */
    bool is_late;        /* its user has been told that it could not begin */

    /* No field: its line as it was read, which saves writing it anew. A change has to clear it. */
    const char *row;
};

/* It lasts until root ends it. */
struct maintenance {
    int64_t at; /* 0 if there is none */
    const char *reason;
};

struct calendar {
    struct booking *bookings; /* by their begin */
    size_t n_bookings;
    struct maintenance maintenance;
    unsigned hardware; /* a hash of the inventory that the seats were planned for */
    unsigned basis;    /* a hash of all that kept the bookings in trouble from fitting */
};

/*
 * Reads the record under /run; or, until that is first written and if it is damaged, the disk's.
 * Returns 0, with an empty calendar, if there is neither; else 1.
 */
int calendar_load(const struct view *view, struct calendar *ret, struct error *error);
int calendar_parse(struct pool *pool, const char *name, const char *text, struct calendar *ret,
                   struct error *error);
const char *calendar_format(struct pool *pool, const struct calendar *calendar);

/* When the first booking begins, or 0. It costs a fraction of calendar_load(). */
int64_t calendar_first_begin(const struct view *view);

struct booking *calendar_find(const struct calendar *calendar, const char *id);
/* Both move the other bookings. */
void calendar_add(struct pool *pool, struct calendar *calendar, const struct booking *booking);
void calendar_remove(struct calendar *calendar, struct booking *booking);

struct request booking_request(const struct booking *booking);
/* "from 2026-03-01 09:00 CET for 8h". */
const char *booking_describe_time(struct pool *pool, const struct booking *booking);
/* Why it may not get all of its time, or NULL. */
const char *booking_warning(struct pool *pool, const struct calendar *calendar,
                            const struct booking *booking);

/* "maintenance from 2026-03-01 09:00 CET: new driver". */
const char *maintenance_describe(struct pool *pool, const struct maintenance *maintenance);
