/* What one user holds on this node, from a job or a lease, and its record. */
#pragma once

#include <sys/types.h>

#include "pam_gres/grant/gres.h"

enum source { SOURCE_LOCAL, SOURCE_SLURM, SOURCE_TORQUE };

enum grant_kind {
    GRANT_JOB,
    GRANT_RESERVATION,
    GRANT_RUN,   /* a lease that ends with the scope of its command */
    GRANT_LOGIN, /* a lease that ends with the scope of its login */
};

enum grant_state {
    GRANT_REPORTED, /* only what the prolog knew */
    GRANT_BOOKED,   /* complete, but not yet in the fence */
    GRANT_ACTIVE,
    GRANT_ENDING,
};

/* A process, told from a later one with the same pid by its start time. */
struct process_id {
    pid_t pid;
    int64_t started;
};

struct grant {
    const char *id;
    uid_t uid;
    const char *user;
    enum source source;
    enum grant_kind kind;
    enum grant_state state;

    struct gres *gres;
    size_t n_gres;
    struct idset cpus; /* empty: it runs on the shared cores */
    int64_t memory;    /* bytes; 0 for no limit */

    int64_t recorded;   /* monotonic microseconds; tells two runs of one job apart */
    int64_t start, end; /* seconds since the epoch; an end of 0 is no limit */
    int64_t warned_of;  /* the end that the owner has been warned of */
    const char *reason; /* why it is ending */
    bool stuck;         /* a holder has outlived the grace and SIGKILL */

    /* Jobs */
    int run;           /* the scheduler's count of starts; 0 until it has said */
    bool partial;      /* filled in from the node alone, while the scheduler could not tell */
    struct strv peers; /* names and addresses of the job's other hosts */

    /* Leases */
    const char *note;
    int64_t max_time, idle_time, last_used;
    struct process_id asker;
    int64_t token; /* lets the asker repeat a request whose reply was lost */
    bool unbound;  /* it got cores that its GRES are not bound to */
};

extern const char *const source_names[];
extern const char *const grant_kind_names[];
extern const char *const grant_state_names[];

/* Ids become file and unit names, so they have few characters and a limit. */
bool grant_id_valid(const char *id);

/* Whether a login other than its own may use it. */
bool grant_joinable(const struct grant *grant);

/* "job" or "lease". */
const char *grant_noun(const struct grant *grant);

/* Adds the device files that the grant opens and the list lacks. */
int grant_add_files(struct pool *pool, const struct grant *grant, struct strv *files);

/* Adds the part's id, GRES, CPUs and memory to the sum, which starts zeroed. */
int grant_merge(struct pool *pool, struct grant *sum, const struct grant *part);

/* "gpu 2 (tesla), 1 license" or "no GRES". */
const char *grant_describe_gres(struct pool *pool, const struct grant *grant);
/* "job 12: gpu 2 (tesla), CPUs 4-5, 1G memory, 59m left". */
const char *grant_describe(struct pool *pool, const struct grant *grant, int64_t now);

void grant_write(struct text *body, const struct grant *grant);
int grant_read(const struct record *record, struct grant *ret, struct error *error);
