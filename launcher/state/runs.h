/* A submitted run, and its rows in gresd's replies. */
#pragma once

#include "launcher/state/ticket.h"
#include "launcher/state/view.h"

#define STOPPED_FROM_OUTSIDE ", after a shutdown or a stop of its service"
#define NOTICE_UNIT "gres-notify-"
#define NOTICES_AT_ONCE 4 /* of one user */
#define NOTICE_SECONDS 60
#define WITH_SESSION "session"
#define KEPT_DAYS 30       /* after a run's end, for its environment */
#define COMMAND_LIMIT 4096 /* bytes of a command that are kept for showing it */
#define RESERVATION_ENDED "its reservation %s has ended"
#define RELEASED_BY "released by "
#define GAVE_WAY "it gave way to "

#define MOST_RECENT 1000 /* runs of each state, for gres show --recent */

struct run {
    struct ticket ticket;
    const char *log;
    const char *command;   /* for a shell to read; NULL for a run from release 0.1.0 */
    const char *directory; /* the same */
    int index;             /* in its array */
    const char *launch;    /* its words, directory and environment; only gres reads this */
    int64_t batch;         /* no field: the first of the runs that share that */
    bool is_kept;          /* the store still has it */
    bool notifies;
    const char *retry_of, *retried_as; /* ids, or NULL */
    /*
     * The caller's rlimits, as NUMBER:SOFT:HARD with -1 for none; other properties of the run's
     * service, as NAME=NUMBER; and WITH_SESSION if the user had a runtime directory.
     */
    struct strv limits;

    int restarts;            /* how often it has given way */
    int64_t start;           /* when its command was let start; only a run that yields is again */
    const char *boot, *gres; /* as of then */
    bool has_status;
    int status;
    int64_t end; /* 0 until it is over */
    const char *reason;
    struct run_use use;
};

struct runs {
    struct run *at;
    size_t n;
};

enum run_state { RUN_WAITING, RUN_HELD, RUN_RUNNING, RUN_SUCCEEDED, RUN_FAILED, RUN_CANCELLED };

extern const char *const run_state_names[];

/* Only a command that exits with 0 of its own accord has succeeded. */
enum run_state run_state_of(const struct run *run);
/* Whether it has failed, or was cancelled other than by a release. Giving way is neither. */
bool run_went_wrong(const struct run *run);

/* In percent; 0 if it is not known. */
int use_mean_load(const struct run_use *use);

/* While the node boots or shuts down, its file systems and its directory may be missing. */
bool node_admits_no_runs(void);

const char *run_unit(struct pool *pool, const char *id);
/* One of the user's few services for notices. */
const char *run_notice_unit(struct pool *pool, uid_t uid, const char *id);
/* The service that tries, without a lease, whether a stalled run could start. */
const char *run_trial_unit(struct pool *pool, const char *id);

/* As grant_describe_gres(), or "in L3" for a run in that reservation. */
const char *lease_describe_gres(struct pool *pool, const struct grant *lease);

/* If the lease is in a reservation that is over, a reason to end it; else NULL. */
const char *reservation_end_reason(const struct store *store, const struct grant *lease);

/* The reason of its end, for a lease that has been told to give way. */
const char *yield_reason(struct pool *pool, const struct grant *lease);

/* Whether it is the lease of a submitted run whose command has not been let start. */
bool lease_is_preparing(const struct grant *lease);

void run_write(struct text *body, const struct run *run);
int run_read(const struct record *record, struct run *ret, struct error *error);
/* Appends all the runs of a reply. */
int runs_read(const struct record *record, struct runs *runs, struct error *error);
