/* Submitted runs, and their records, which only root can read. */
#pragma once

#include "launcher/state/ticket.h"
#include "launcher/state/view.h"

#define RUNS_KEPT 2000              /* for each user, of those that are over */
#define REQUEUE "requeue"           /* a marker: a run has lost its lease before it began */
#define START_FAILED "start-failed" /* the same among its user's records, for its time */

struct run {
    struct ticket ticket;
    const char *log;
    const char *launch; /* its command, directory and environment; only gres reads this */
    struct strv limits; /* the caller's rlimits, as NUMBER:SOFT:HARD with -1 for none */

    int64_t start;           /* when its command was let start; it never is again */
    const char *boot, *gres; /* as of then */
    bool has_status;
    int status;
    int64_t end; /* 0 until it is over */
    const char *reason;
};

/* Of a run that waits or runs, or failing that, of one of the user's that is over. */
int run_load(struct view *view, uid_t uid, const char *id, struct run *ret);
/* Of a run that waits or runs, whoever's it is. */
int run_load_open(struct view *view, const char *id, struct run *ret);
int run_save(struct view *view, const struct run *run);
/* Keeps the outcome, and forgets the environment. It may be repeated. */
int run_close(struct view *view, struct run *run, const char *reason);

struct strv runs_open(struct view *view);
/* By number. */
struct strv runs_closed(struct view *view, uid_t uid);
void runs_forget_oldest(struct view *view);

const char *run_unit(struct pool *pool, const char *id);

void run_write(struct text *body, const struct run *run);
int run_read(const struct record *record, struct run *ret, struct error *error);
