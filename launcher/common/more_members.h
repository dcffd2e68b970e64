/*
 * The members and record keys that the module does not know. pam_gres/grant/members.h includes this
 * file for every other program, and expands the macros in its structs and tables.
 */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/record.h"

/* The end of a refusal that says nothing of the request itself. */
#define RETRY_ADVICE "; try again"

#define CALL_SIZE_LIMIT 8192
#define NOTE_LIMIT 200
/* execve() takes up to 6 MiB, and a record can need three bytes for one. */
#define ATTACHMENT_LIMIT (20 << 20)

enum binding { BINDING_PREFER, BINDING_ENFORCE, BINDING_DISABLE };

#define BINDING_NAMES ((const char *const[]){"prefer", "enforce", "disable", NULL})

/* What keeps a supervisor from starting its command. */
enum run_fault { NO_FAULT, FAULT_OF_RUN, FAULT_OF_SITE };

#define FAULT_NAMES ((const char *const[]){"", "run", "site", NULL})

/* How a share of a GPU's memory is kept. */
enum keeping { KEPT_BY_NOTHING, KEPT_BY_WATCH, KEPT_BY_DRIVER, KEPT_BY_DMEM };

#define KEEPING_NAMES ((const char *const[]){"", "watch", "driver", "dmem", NULL})

enum end_cause {
    END_UNSTATED,
    END_JOB_OVER,
    END_WORK_OVER,
    END_TIME_UP,
    END_IDLE,
    END_RELEASED,
    END_USER_DELETED,
    END_NOT_BEGUN, /* by a fault of the node, its user never had the use of it */
    END_OVER_SHARE,
    END_GAVE_WAY, /* its run waits again */
};

#define END_CAUSE_NAMES \
    ((const char *const[]){"", "job-over", "work-over", "time-up", "idle", "released", \
                           "user-deleted", "not-begun", "over-share", "gave-way", NULL})

/* A process, told from a later one with the same pid by its start time. */
struct process_id {
    pid_t pid;
    int64_t started;
};

/* What a submitted run has used. Of any other grant, only the load is known. */
struct run_use {
    int64_t peak_memory, peak_gpu_memory; /* bytes, the latter on any one GPU; 0 if unknown */
    int64_t load_sum, load_seconds;       /* the load in percent times the seconds that it held */
};

/* clang-format off */
/* For the table of a row whose type has a `use`. */
#define RUN_USE_FIELDS(type) \
    FIELD("PeakMemory", type, use.peak_memory), \
    FIELD("PeakGpuMemory", type, use.peak_gpu_memory), \
    FIELD("LoadSum", type, use.load_sum), \
    FIELD("LoadSeconds", type, use.load_seconds)

#define GRES_MORE_MEMBERS \
    unsigned n_named;      /* how many of its files gres.conf names */ \
    struct idset cores;    /* its `cpus` in Slurm's numbers */ \
    bool cores_configured; /* by Cores=, and not by the hardware */ \
    const char *pci, *links; \
    bool no_consume; \
    int64_t room;          /* the bytes of `memory` that programs can have; of a share, its limit */ \
    enum keeping keeping; \
    const char *region;    /* its GPU's in the dmem controller, or NULL */ \
    \
    /* Known only where the configuration was just read */ \
    struct place place; \
    struct idset local_cores; /* by the hardware */

#define GRES_MORE_FIELDS \
    FIELD("Named", struct gres, n_named), \
    FIELD("Cores", struct gres, cores), \
    FIELD("Pci", struct gres, pci), \
    FIELD("Links", struct gres, links), \
    FIELD("NoConsume", struct gres, no_consume), \
    FIELD("CoresConfigured", struct gres, cores_configured), \
    FIELD("Room", struct gres, room), \
    CHOICE("Keeping", struct gres, keeping, KEEPING_NAMES), \
    FIELD("Region", struct gres, region),

#define REQUEST_MORE_MEMBERS \
    struct idset indexes; \
    int cpus; \
    int64_t memory, time; \
    int64_t gpu_share, least_gpu_memory; /* --gpu-mem and --min-gpu-mem, in bytes */ \
    enum binding binding; \
    const char *note; \
    int signal; /* for the command, `signal_lead` seconds before the time limit; or 0 */ \
    int64_t signal_lead; \
    bool yields; /* a submitted run that gives way to all other work */

/* For the table of a row whose type has a `request`, beside its Gres=. */
#define REQUEST_MORE_FIELDS(type) \
    FIELD("Indexes", type, request.indexes), \
    FIELD("Cpus", type, request.cpus), \
    FIELD("Memory", type, request.memory), \
    FIELD("Time", type, request.time), \
    FIELD("GpuShare", type, request.gpu_share), \
    FIELD("LeastGpuMemory", type, request.least_gpu_memory), \
    CHOICE("Binding", type, request.binding, BINDING_NAMES), \
    FIELD("Note", type, request.note), \
    FIELD("Signal", type, request.signal), \
    FIELD("SignalLead", type, request.signal_lead), \
    FIELD("Yields", type, request.yields)

#define CALL_MORE_MEMBERS \
    int64_t token; \
    int64_t since, until; \
    int64_t begin;        /* Book, and Drain of all: by the date */ \
    bool sums_users, sums_types; /* Report: one row for all of them */ \
    bool all;             /* all of the user's. Recheck: drains too. TryStore: read it */ \
    const char *within;   /* Submit, Retry: the reservation to run in */ \
    int64_t past;         /* Run: only those with a higher number */ \
    int recent;           /* Run: so many each of the running, the waiting and the ended */ \
    bool is_repeating;    /* Usage: the caller asks every few seconds, as others may */ \
    bool waiting;         /* Release: only what has not started */ \
    bool failed;          /* History, Retry: only the runs that have failed */ \
    const char *command;  /* Lease: that of gres run, as its user will see it */ \
    int64_t peak_memory;  /* Finish: of the command's largest process */ \
    bool shell;           /* the command is that of gres shell */ \
    int status;           /* Finish: the command's exit status */ \
    enum run_fault fault; /* Finish: it has none, as the command did not start */ \
    unsigned site;        /* Submit: as in the ticket */ \
    bool repeated;        /* Submit: an earlier call with this token got no answer */ \
    const char *log;      /* Submit: a path, with %j for the id */ \
    pid_t sentinel;       /* the scope ends with this process, which stays in a service */ \
    bool tethered;        /* the scope ends with the caller's parent, which stays in the job */ \
    \
    /* `gres run` in a Slurm step that Slurm leaves unconfined. These only ever narrow. */ \
    bool in_step; \
    struct idset step_gpus, step_cpus;

#define CALL_MORE_FIELDS \
    REQUEST_MORE_FIELDS(struct call), \
    FIELD("Token", struct call, token), \
    FIELD("Since", struct call, since), \
    FIELD("Until", struct call, until), \
    FIELD("Begin", struct call, begin), \
    FIELD("SumsUsers", struct call, sums_users), \
    FIELD("SumsTypes", struct call, sums_types), \
    FIELD("Tethered", struct call, tethered), \
    FIELD("Sentinel", struct call, sentinel), \
    FIELD("InStep", struct call, in_step), \
    FIELD("StepGpus", struct call, step_gpus), \
    FIELD("StepCpus", struct call, step_cpus), \
    FIELD("All", struct call, all), \
    FIELD("Within", struct call, within), \
    FIELD("Past", struct call, past), \
    FIELD("Recent", struct call, recent), \
    FIELD("Repeating", struct call, is_repeating), \
    FIELD("Waiting", struct call, waiting), \
    FIELD("Failed", struct call, failed), \
    FIELD("Command", struct call, command), \
    FIELD("PeakMemory", struct call, peak_memory), \
    FIELD("Shell", struct call, shell), \
    FIELD("Status", struct call, status), \
    FIELD("Site", struct call, site), \
    FIELD("Repeated", struct call, repeated), \
    FIELD("Log", struct call, log), \
    CHOICE("Fault", struct call, fault, FAULT_NAMES),

#define REPLY_MORE_MEMBERS \
    bool queued; \
    bool has_more;        /* of Run */ \
    struct strv variables; \
    struct idset cpus;    /* of Narrow */ \
    struct strv problems; /* about some of the call's ids */

#define REPLY_MORE_FIELDS \
    FIELD("HasMore", struct reply, has_more), \
    FIELD("Queued", struct reply, queued), \
    FIELD("Variables", struct reply, variables), \
    FIELD("Cpus", struct reply, cpus), \
    FIELD("Problems", struct reply, problems),

#define NODE_MORE_MEMBERS \
    struct strv exempt_groups; /* that the PAM files send past the module */ \
    int64_t retry_after;       /* monotonic; until then only the upkeep retries a slow inventory */ \
    int systemd_version;

#define NODE_MORE_FIELDS \
    FIELD("ExemptGroups", struct node, exempt_groups), \
    FIELD("RetryAfter", struct node, retry_after), \
    FIELD("Systemd", struct node, systemd_version),

#define GRANT_MORE_MEMBERS \
    struct device *former;  /* the numbers that its files had earlier in its life */ \
    size_t n_former; \
    int64_t warned_of;      /* the end that the owner has been warned of */ \
    enum end_cause cause;   /* why it is ending */ \
    const char *reason;     /* the same in words */ \
    bool stuck;             /* a holder has outlived the grace and SIGKILL */ \
    int64_t terminated;     /* monotonic: when SIGTERM went out, if anything has outlived that */ \
    struct strv containers; /* the cgroups of containers that have had SIGTERM, to end whole */ \
    \
    /* Jobs */ \
    int failures;      /* how many questions in a row have left it incomplete */ \
    unsigned activity; /* the scheduler's activity_stamp() at its last answer */ \
    bool partial;      /* filled in from the node alone, while the scheduler could not tell */ \
    bool confirmed;    /* though it is partial, it has all of its GRES */ \
    bool exclusive;    /* it has the whole node, whatever it asked for */ \
    \
    /* Leases */ \
    const char *note; \
    int64_t max_time, idle_time, last_used; \
    int idle_load;          /* percent; 0 if an open GPU counts as used at any load */ \
    int64_t sampled, cpu;   /* when its use was last looked at, and the CPU time by then; in us */ \
    bool idle, warned_idle; /* as of that look */ \
    struct process_id asker; \
    int64_t token;          /* lets the asker repeat a request whose reply was lost */ \
    bool unbound;           /* it got cores that its GRES are not bound to */ \
    int signal;             /* for its command, `signal_lead` seconds before its end */ \
    int64_t signal_lead; \
    int64_t signalled_of;   /* the end that the signal has been sent for */ \
    const char *passed;     /* a waiting request that it went ahead of, as it ends in time */ \
    bool out_of_turn;       /* an earlier request of its user still waited */ \
    int64_t launched;       /* monotonic: when systemd was asked to start a submitted run */ \
    int64_t left;           /* monotonic: since when other processes outlive its command */ \
    const char *kept_by;    /* one of those processes, once its user has been told */ \
    const char *shortage;   /* why the kernel has killed a process of it, if the node ran short */ \
    int64_t warned_over;    /* monotonic: when it was last warned that it is over its share */ \
    const char *array;      /* the name of its run's array, or NULL */ \
    const char *within;     /* the reservation whose GRES its run uses; it has none of its own */ \
    struct idset part;      /* the positions of those among the reservation's GRES */ \
    int64_t promised;       /* the date by which the calendar counts on its being gone, or 0 */ \
    bool is_unclaimed;      /* it was booked, and has not been seen in use yet ... */ \
    int64_t idle_time_once_used; /* ... after which it has this idle time */ \
    bool yields; \
    int restarts;           /* how often its run has given way before */ \
    int64_t yields_at;      /* when it gets SIGTERM, once it has been told to give way */ \
    const char *yields_to;  /* to what, in words */ \
    struct run_use use; \
    bool preparing;         /* its supervisor may not start the command yet */ \
    bool has_status;        /* the supervisor has reported the command's exit status */ \
    int status;

#define GRANT_MORE_FIELDS \
    FIELD("WarnedOf", struct grant, warned_of), \
    CHOICE("Cause", struct grant, cause, END_CAUSE_NAMES), \
    FIELD("Reason", struct grant, reason), \
    FIELD("Stuck", struct grant, stuck), \
    FIELD("Failures", struct grant, failures), \
    FIELD("Activity", struct grant, activity), \
    FIELD("Partial", struct grant, partial), \
    FIELD("Confirmed", struct grant, confirmed), \
    FIELD("Exclusive", struct grant, exclusive), \
    FIELD("Note", struct grant, note), \
    FIELD("MaxTime", struct grant, max_time), \
    FIELD("IdleTime", struct grant, idle_time), \
    FIELD("LastUsed", struct grant, last_used), \
    FIELD("IdleLoad", struct grant, idle_load), \
    FIELD("Sampled", struct grant, sampled), \
    FIELD("Cpu", struct grant, cpu), \
    FIELD("Idle", struct grant, idle), \
    FIELD("WarnedIdle", struct grant, warned_idle), \
    FIELD("Asker", struct grant, asker.pid), \
    FIELD("AskerStarted", struct grant, asker.started), \
    FIELD("Token", struct grant, token), \
    FIELD("Unbound", struct grant, unbound), \
    FIELD("Terminated", struct grant, terminated), \
    FIELD("Containers", struct grant, containers), \
    FIELD("Signal", struct grant, signal), \
    FIELD("SignalLead", struct grant, signal_lead), \
    FIELD("SignalledOf", struct grant, signalled_of), \
    FIELD("Passed", struct grant, passed), \
    FIELD("OutOfTurn", struct grant, out_of_turn), \
    FIELD("Launched", struct grant, launched), \
    FIELD("Array", struct grant, array), \
    FIELD("Within", struct grant, within), \
    FIELD("Part", struct grant, part), \
    FIELD("Promised", struct grant, promised), \
    FIELD("Unclaimed", struct grant, is_unclaimed), \
    FIELD("IdleTimeOnceUsed", struct grant, idle_time_once_used), \
    FIELD("Yields", struct grant, yields), \
    FIELD("Restarts", struct grant, restarts), \
    FIELD("YieldsAt", struct grant, yields_at), \
    FIELD("YieldsTo", struct grant, yields_to), \
    RUN_USE_FIELDS(struct grant), \
    FIELD("Preparing", struct grant, preparing), \
    FIELD("HasStatus", struct grant, has_status), \
    FIELD("Status", struct grant, status), \
    FIELD("Left", struct grant, left), \
    FIELD("WarnedOver", struct grant, warned_over), \
    FIELD("KeptBy", struct grant, kept_by), \
    FIELD("Shortage", struct grant, shortage),

#define SCOPE_MORE_MEMBERS \
    bool guest;               /* it has entered a run's lease, and does not keep that going */ \
    bool shell;               /* its command is gres shell's, whose other processes may stay */ \
    bool outlived;            /* a login that stayed when its grants ended */ \
    bool follows_late;        /* it had grants of its own before it came to follow */ \
    bool frozen;              /* by us, while its jobs are suspended */ \
    struct process_id parent; /* if set, the scope ends with this process */ \
    struct process_id leader; /* the command itself */ \
    const char *lost;         /* the last of its grants that has ended */

#define SCOPE_MORE_FIELDS \
    FIELD("Guest", struct scope, guest), \
    FIELD("Shell", struct scope, shell), \
    FIELD("Outlived", struct scope, outlived), \
    FIELD("FollowsLate", struct scope, follows_late), \
    FIELD("Frozen", struct scope, frozen), \
    FIELD("Parent", struct scope, parent.pid), \
    FIELD("ParentStarted", struct scope, parent.started), \
    FIELD("Leader", struct scope, leader.pid), \
    FIELD("LeaderStarted", struct scope, leader.started), \
    FIELD("Lost", struct scope, lost),
/* clang-format on */

/* The dates that grant_follow_clock() moves along. */
#define GRANT_MORE_TIMES(grant) \
    &(grant)->warned_of, &(grant)->last_used, &(grant)->signalled_of, &(grant)->yields_at

#define GRANT_READ_MORE_ROWS(record, grant, error) \
    former_devices_read((record), &(grant)->former, &(grant)->n_former, (error))

struct device;
int former_devices_read(const struct record *record, struct device **devices, size_t *count,
                        struct error *error);
