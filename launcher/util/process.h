/* Processes and the cgroups that hold them, from /proc and through pidfds. */
#pragma once

#include "pam_gres/grant/grant.h"

struct process {
    struct process_id id;
    pid_t parent;
    dev_t terminal; /* 0 if it has none */
    bool exited, kernel_thread;
    int threads;
    char name[32]; /* printable */
};

struct pids {
    pid_t *at;
    size_t n;
};

/* Parses /proc/PID/stat, in which the name can hold blanks and brackets. */
bool process_parse(const char *stat, struct process *ret);
bool process_read(pid_t pid, struct process *ret);
bool process_alive(struct process_id id);

/* The real uid, and whether the effective and saved ones equal it. False if it is gone. */
bool process_uid(pid_t pid, uid_t *ret, bool *ret_only);

/* The CPUs that this process may run on; none if the kernel does not tell. */
struct idset process_own_affinity(void);

/* A pidfd, or -1 with errno set. */
int process_open(pid_t pid);
int process_signal(int pidfd, int signal);
/* Whether it has exited by the deadline, in monotonic microseconds. */
bool process_await(int pidfd, int64_t deadline);

void pids_sort(struct pids *pids);
bool pids_has(const struct pids *sorted, pid_t pid);

/* Every process on the node but the kernel's threads. */
struct pids pids_all(struct pool *pool);
/* Appends the processes in the cgroup and below it. False if some are nested too deep to see. */
bool pids_in_cgroup(struct pool *pool, const char *cgroup, struct pids *pids);
/* The same, but it does not enter the cgroups below it that `except` names. */
bool pids_in_cgroup_except(struct pool *pool, const char *cgroup, const struct strv *except,
                           struct pids *pids);
/* The names of the cgroups directly below this one. */
struct strv cgroup_children(struct pool *pool, const char *cgroup);
