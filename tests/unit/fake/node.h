/*
 * A node for the code that fences, books and kills. Its records are real files; systemd, the cgroup
 * tree, the processes, the clock and the name service are replaced, by the linker's --wrap.
 */
#pragma once

#include "tests/unit/support.h"

#include "launcher/calendar/calendar.h"
#include "launcher/db/replay.h"
#include "launcher/runs/change.h"
#include "launcher/runs/retry.h"
#include "launcher/state/all_records.h"
#include "launcher/state/runs.h"
#include "pam_gres/confine/limits.h"

/* The declaration makes the compiler hold each stand-in against the real one's type. */
#define FAKE(type, name) \
    __typeof__(name) __wrap_##name; \
    type __wrap_##name

enum { ANA = 61001, BEN, CY };

#define THREE_GPUS \
    "Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-1\n" \
    "Name=gpu Type=tesla File=/dev/nvidia2 Cores=2-3\n"
#define TWO_SLICES \
    "Name=gpu MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap1\n" \
    "Name=gpu MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap2\n"

struct fake_process {
    pid_t pid;
    const char *cgroup;
    struct strv numbers; /* of the devices that it has open */
    const char *context; /* the file of the GPU that it works on, or NULL */
    const char *name;    /* NULL for python */
    pid_t parent;
    uid_t uid;
    dev_t terminal;
    const char *signals; /* those that it has had: "TERM KILL " */
    int64_t memory, cpu, gpu_memory;
    const char *variable; /* its only one, or NULL */
    bool alive;
    bool ignores_sigterm, unkillable, stopped, runs_roots_program;
    bool huge;      /* it has more descriptors than any search has time for */
    int unreadable; /* the errno with which its descriptors do not read */
    int searches;   /* how often it has been searched */
};

struct fake_unit {
    const char *name;
    struct limits limits;
    uint32_t filter;
};

struct fake_node {
    struct view view;
    int64_t monotonic, epoch; /* microseconds */
    struct fake_process processes[64];
    size_t n_processes;
    struct fake_unit *units;
    size_t n_units;
    const char *names[3]; /* of ANA, BEN and CY; NULL for an account that is not there */
    bool accounts_are_local, passwd_is_empty;
    bool name_service_hangs;  /* a lookup fails the test */
    bool filters_do_not_take; /* systemd says yes all the same */
    bool cpusets_do_not_take;
    enum { NO_DRIVER, DRIVER_ANSWERS, DRIVER_HANGS } driver;
    int64_t gpu_size;                  /* of every GPU, all of it usable; 0 if unknown */
    int load;                          /* of every GPU */
    const char *lost, *missing, *sick; /* a file of each kind, or NULL */
    const char *fault;                 /* the driver's, or NULL */
    bool hangs_for_good;               /* under DRIVER_HANGS: it is more than slow */
    pid_t graphics_only;               /* its context only draws */
    int questions;                     /* to the driver */
    const char *orphaned;
    const char *loaded_slice;    /* one that has stopped, and that systemd still knows */
    void (*during_search)(void); /* runs once */
    struct strv started;         /* the ids of submitted runs whose services were started */
    struct text journal;
    struct logged *logged; /* the same entries, as the store reads them back */
    size_t n_logged;
    int boots;
    bool account_has_expired; /* ANA's */

    const char *disk_problem; /* of every write below `lasting` */
    /* The write with this number fails, and so do as many in all as `faults` says. */
    int writes, first_fault, faults;
};

extern struct fake_node fake;
extern struct view *const view;

/* expect_ok() and expect_error() for what describes its failure in the view. */
#define IN_VIEW(call) \
    ({ \
        int result_in_view = (call); \
        problem = view->error; \
        result_in_view; \
    })
#define expect_done(call) expect_ok(IN_VIEW(call))
#define expect_refusal(call, part) expect_error(IN_VIEW(call), part)

/* A node that is set up, with two sockets of two cores of two threads. Call it first. */
void fake_boot(const char *gres_conf, const char *policy);
/* The files of the old inventory stay guarded. */
void fake_change_inventory(const char *gres_conf, const char *topology);
/* Has the driver answer, and tell that every GPU has this size. */
void fake_size_gpus(int64_t bytes);
void fake_wait(int64_t seconds);

/* Starts a process in a unit of the user's slice, or for uid 0 a service. `files` may be NULL. */
struct fake_process *fake_start(uid_t uid, const char *unit, const char *files);
/* The same in a scope that is on record. `grants` may be NULL. */
struct fake_process *fake_enter(uid_t uid, struct scope scope, const char *grants,
                                const char *files);

/* Books the inventory's entries at these positions, without the queue, and fences them. */
struct grant fake_grant(uid_t uid, const char *id, const char *positions, const char *cpus);
/* Asks for a reservation as gresd does. Returns its GRES, or what it waits for, or NULL. */
const char *fake_reserve(uid_t uid, struct request request);

/* Both return the booking's id, or NULL if refused. */
const char *fake_book(uid_t uid, int64_t begin, struct request request);
const char *fake_book_as_root(uid_t uid, int64_t begin, struct request request);
void fake_unbook(const char *id);
struct calendar fake_calendar(void);
/* As far as the calendar allows, whatever the policy says. */
int fake_extend(uid_t uid, const char *id, int64_t more);
/* 0 ends it. */
int fake_maintenance(int64_t at);
void fake_drain(int position, bool is_drained);
/* A step of the clock. */
void fake_set_date(int64_t date);

/* Submits a run as gresd does, without a tick. Returns its id. */
const char *fake_submit(uid_t uid, struct request request);
/* The same for an array of `count`, or with 0 one run. Returns their range, or NULL. */
const char *fake_submit_runs(uid_t uid, struct run model, size_t count);
/* Both return a list of ids, or NULL if refused. A move's problems follow after "; ". */
const char *fake_retry(uid_t uid, struct retry *retry);
const char *fake_move(uid_t uid, const char *list, enum move move);
/* Releases waiting runs. Returns their ids, or NULL if refused. */
const char *fake_cancel(uid_t uid, const char *list);
/* As its supervisor would, for a run that has its lease. Returns the lease. */
struct grant fake_begin(uid_t uid, const char *id);
/* The command of a run that has begun exits, and its lease ends. */
void fake_exit(uid_t uid, const char *id, int status);
/* What `gres wait` would be told. */
struct run run_of(uid_t uid, const char *id);
int fake_describe(uid_t uid, const char *user, const char *id, struct run *ret);
/* Runs SQL on the database, as an admin would: "1 a -; 2 b c". */
const char *stored(const char *sql);
/* Whether the worker has been killed: from then on, nothing that it does has an effect. */
bool fake_worker_is_dead(void);
#define KILLED INT32_MAX /* for `faults` */

/* Loses /run and every process. */
void fake_reboot(void);

/*
 * On a new node each time: fails one write of `act`, or several, or kills its worker there.
 * `check` learns whether the caller heard of a success.
 */
void fake_at_every_write(void (*prepare)(void), bool (*act)(void), void (*check)(bool was_told));

/* These return all_grants(). A tick, with the ends that are due. */
const char *after_a_tick(void);
/* The same, and all that follows from the ends in the store. */
const char *after_upkeep(void);
const char *after_a_reboot(void);
/* The run gets its lease, begins and exits. */
const char *after_run(uid_t uid, const char *id, int status);

/* "failed waiting", for a list of ids. */
const char *run_states(uid_t uid, const char *list);
/* "L2: what it waits for; L3: -", as gres status orders them. */
const char *listed_queue(void);

/* The GRES files and the CPUs that systemd has for a unit: "/dev/nvidia2 @4-5", or "open". */
const char *limits_of(const char *unit);
const char *fence_of(uid_t uid);
/* The record of a grant as it is now; its id is NULL if there is none. */
struct grant recorded(uid_t uid, const char *id);
/* "L1:active L2:ending", of everyone. */
const char *all_grants(void);
