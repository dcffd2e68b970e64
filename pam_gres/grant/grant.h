/* What one user holds on this node, from a job or a lease, and its record. */
#pragma once

#include <sys/types.h>

#include "pam_gres/grant/gres.h"
#include "pam_gres/grant/scheduler_info.h"

enum grant_kind {
    GRANT_JOB,
    GRANT_RESERVATION,
    GRANT_RUN,    /* a lease that ends with the scope of its command */
    GRANT_LOGIN,  /* a lease that ends with the scope of its login */
    GRANT_SUBMIT, /* a lease whose command gresd starts, and that ends with that command */
};

/* What a grant's kind implies. */
struct kind_traits {
    bool is_lease;        /* else its scheduler begins and ends it */
    bool joinable;        /* logins other than its own may use it */
    bool has_command;     /* it is for one command */
    bool ends_with_work;  /* it is over once its processes are */
    bool outlasts_reboot; /* it stands with no process, and its user's logins follow it */
    bool supervised;      /* gresd starts its command; nobody waits for its turn */
    bool has_login_terms; /* its limits can come from a line that only one login matched */
};

extern const struct kind_traits grant_kinds[];
/* Of a grant, a ticket or a call. */
#define KIND(object) (&grant_kinds[(object)->kind])

enum grant_state {
    GRANT_REPORTED, /* only what the prolog knew */
    GRANT_UNFENCED, /* complete, but not yet in the fence; "booked" in records and JSON */
    GRANT_ACTIVE,
    GRANT_ENDING,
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
    int64_t epoch;      /* of a lease: clock_epoch() of the clock that its times are on */

    /* Jobs */
    const char *name;  /* as the scheduler shows it, such as 6_2 or 10+1; NULL if that is its id */
    int64_t asked;     /* when the scheduler was last asked about it, in seconds; 0 for never */
    int run;           /* the scheduler's count of starts; 0 until it has said */
    int components;    /* of the heterogeneous job that it is a part of, or 0 */
    bool preempted;    /* and so `end` is that of its grace */
    struct strv peers; /* names and addresses of the job's other hosts */
    const char *freezer; /* the directory of a cgroup that the scheduler freezes to suspend it */
    bool suspended;      /* no field: what the freezer showed when the record was loaded */
    bool followed;       /* gresd knows that it has logins */

    GRANT_MORE_MEMBERS
};

extern const struct row_type grant_row;
extern const char *const grant_kind_names[];
extern const char *const grant_state_names[];

/* Ids become file and unit names, so they have few characters and a limit. */
bool grant_id_valid(const char *id);

/* The same for an id or a name, as a user may give either. */
bool grant_name_valid(const char *name);

/* What people call it. */
const char *grant_name(const struct grant *grant);

/* Whether a login other than its own may use it now. */
bool grant_joinable(const struct grant *grant);

/* Moves a lease's times along if the date has been set since they were written. */
void grant_follow_clock(struct grant *grant, int64_t epoch);

/* Whether a login, or gres status, has the scheduler asked again for the job's time limit. */
bool job_limit_is_stale(const struct grant *grant, int64_t now);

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

int grant_read(const struct record *record, struct grant *ret, struct error *error);
