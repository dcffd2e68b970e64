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

enum end_cause {
    END_UNSTATED,
    END_JOB_OVER,
    END_WORK_OVER,
    END_TIME_UP,
    END_IDLE,
    END_RELEASED,
    END_USER_DELETED,
    END_NOT_BEGUN, /* by a fault of the node, its user never had the use of it */
};

enum grant_state {
    GRANT_REPORTED, /* only what the prolog knew */
    GRANT_UNFENCED, /* complete, but not yet in the fence; "booked" in records and JSON */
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
    struct device *former; /* the numbers that its files had earlier in its life */
    size_t n_former;
    struct idset cpus; /* empty: it runs on the shared cores */
    int64_t memory;    /* bytes; 0 for no limit */

    int64_t recorded;       /* monotonic microseconds; tells two runs of one job apart */
    int64_t start, end;     /* seconds since the epoch; an end of 0 is no limit */
    int64_t warned_of;      /* the end that the owner has been warned of */
    enum end_cause cause;   /* why it is ending */
    const char *reason;     /* the same in words */
    bool stuck;             /* a holder has outlived the grace and SIGKILL */
    int64_t terminated;     /* monotonic: when SIGTERM went out, if anything has outlived that */
    struct strv containers; /* the cgroups of those that have had it, and are to end as a whole */

    /* Jobs */
    const char *name;  /* as the scheduler shows it, such as 6_2 or 10+1; NULL if that is its id */
    int64_t asked;     /* when the scheduler was last asked about it, in seconds; 0 for never */
    int failures;      /* how many questions in a row have left it incomplete */
    unsigned activity; /* the scheduler's activity_stamp() at its last answer */
    int run;           /* the scheduler's count of starts; 0 until it has said */
    int components;    /* of the heterogeneous job that it is a part of, or 0 */
    bool partial;      /* filled in from the node alone, while the scheduler could not tell */
    bool confirmed;    /* though it is partial, it has all of its GRES */
    bool exclusive;    /* it has the whole node, whatever it asked for */
    bool preempted;    /* and so `end` is that of its grace */
    struct strv peers; /* names and addresses of the job's other hosts */
    const char *freezer; /* the directory of a cgroup that the scheduler freezes to suspend it */
    bool suspended;      /* no field: what the freezer showed when the record was loaded */
    bool followed;       /* gresd knows that it has logins */

    /* Leases */
    const char *note;
    int64_t epoch; /* clock_epoch() of the clock that its times are on; see grant_now() */
    int64_t max_time, idle_time, last_used;
    int idle_load;          /* percent; 0 if an open GPU counts as used at any load */
    int64_t sampled, cpu;   /* when its use was last looked at, and the CPU time by then; in us */
    bool idle, warned_idle; /* as of that look */
    struct process_id asker;
    int64_t token;                     /* lets the asker repeat a request whose reply was lost */
    bool unbound;                      /* it got cores that its GRES are not bound to */
    int signal;                        /* for its command, `signal_lead` seconds before its end */
    int64_t signal_lead, signalled_of; /* the end that it has been sent for */
    const char *passed;   /* a waiting request that it went ahead of, as it ends in time */
    bool out_of_turn;     /* an earlier request of its user still waited */
    int64_t launched;     /* monotonic: when systemd was asked to start a submitted run */
    int64_t left;         /* monotonic: since when other processes outlive its command */
    const char *shortage; /* why the kernel has killed a process of it, if the node ran short */
    bool preparing;       /* its supervisor has not been let start the command yet */
    bool has_status;      /* the supervisor has reported the command's exit status */
    int status;
    const char *kept_by; /* one of those, once its user has been told */
};

extern const char *const grant_kind_names[];
extern const char *const grant_state_names[];

/* Ids become file and unit names, so they have few characters and a limit. */
bool grant_id_valid(const char *id);

/* The same for an id or a name, as a user may give either. */
bool grant_name_valid(const char *name);

/* What people call it. */
const char *grant_name(const struct grant *grant);
/* Whether the scheduler's own commands would take the word for this grant. */
bool grant_is_called(const struct grant *grant, const char *word);

/* Whether a login other than its own may use it now. */
bool grant_joinable(const struct grant *grant);

/*
 * The present on the clock of the grant's own times. A job's are its scheduler's. A lease's run
 * with the monotonic clock, so that setting the date neither ends nor lengthens it.
 */
int64_t grant_now(const struct grant *grant);
/* The monotonic time at which that clock will show these seconds. */
int64_t grant_deadline(const struct grant *grant, int64_t seconds);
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

void grant_write(struct text *body, const struct grant *grant);
int grant_read(const struct record *record, struct grant *ret, struct error *error);
