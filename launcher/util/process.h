/* Processes, from /proc and through pidfds. */
#pragma once

#include "pam_gres/grant/grant.h"

struct process {
    struct process_id id;
    pid_t parent;
    dev_t terminal; /* 0 if it has none */
    bool exited, stopped, kernel_thread;
    bool controls_jobs; /* it ignores SIGTERM and SIGTSTP, as an interactive shell does */
    int threads;
    int64_t ticks; /* of CPU time */
    char name[32]; /* printable */
};

struct pids {
    pid_t *at;
    size_t n;
};

/* Parses /proc/PID/stat, in which the name can hold blanks and brackets. */
bool process_parse(const char *stat, struct process *ret);
int process_load(pid_t pid, struct process *ret);
/* For a caller to whom a process that does not read is as good as gone. */
bool process_read(pid_t pid, struct process *ret);
/* A process that is there and does not read counts as alive. */
bool process_alive(struct process_id id);

/* Quicker, but it takes a later process with the same pid for this one. */
bool process_exists(pid_t pid);

/* The real uid, and whether the effective and saved ones equal it. False if it is gone. */
bool process_uid(pid_t pid, uid_t *ret, bool *ret_only);

/* The user whose slice the process is in, else its own. */
uid_t process_owner(pid_t pid);

/* The words of /proc/PID/cmdline or environ; none if it cannot be read. */
struct strv process_words(struct pool *pool, pid_t pid, const char *file);

/*
 * The file that it runs, if that is root's, is not setuid and has the process's name; else NULL.
 * The name alone shows nothing, as a user can choose it.
 */
const char *process_program(struct pool *pool, const struct process *process);

/* A process of root's that runs one of the node's daemons. */
struct daemon {
    struct process process;
    const char *program;
};

struct daemons {
    struct daemon *at;
    size_t n;
};

/* Those whose program has one of the names. Only root sees any, and no user can fake one. */
struct daemons daemons_named(struct pool *pool, const char *const *names);

/* The CPUs that this process may run on; none if the kernel does not tell. */
struct idset process_own_affinity(void);

/* A pidfd, or -1 with errno set. */
int process_open(pid_t pid);
/* Signals that very process. False if it is gone. */
bool process_send(struct process_id id, int signal);
/* Whether it has exited by the deadline, in monotonic microseconds. */
bool process_await(int pidfd, int64_t deadline);

/* glibc has these two only from 2.32 and 2.34 on. A name is like "TERM", or NULL. */
const char *signal_name(int signal);
int close_descriptors(unsigned first, unsigned last);

/* Appends the words that are pids. */
void pids_add_named(struct pool *pool, struct strv names, struct pids *pids);
void pids_sort(struct pids *pids);
bool pids_has(const struct pids *sorted, pid_t pid);

/* Appends every process on the node but the kernel's threads. */
int pids_all(struct pool *pool, struct pids *pids);
