/* Who sent a request. The bus has the uid and the pid from the kernel; the pid may be stale. */
#pragma once

#include "launcher/util/process.h"

#define NO_PEER ((uid_t)-1)

struct caller {
    uid_t uid;
    pid_t pid;
    int proof; /* a descriptor that came with the request */
    bool is_proxy;
    pid_t peer_pid;   /* for the proxy's calls: the process at the other end of the proof ... */
    uid_t peer_owner; /* ... and whose work that is, also under sudo */
    int64_t called;   /* monotonic microseconds */

    /* Set by caller_identify(); the worker's exit closes the descriptor. */
    struct process process;
    int pidfd;

    bool pinned; /* by caller_pin() */
};

/* Sets `is_proxy` and the peer. It asks no name service, so gresd's own process can call it. */
void caller_meet_proxy(struct caller *caller);

/* Fails unless the pid is still the process that sent the request. */
int caller_identify(struct pool *pool, struct caller *caller, struct error *error);

/* Keeps the pid from being reused until this worker exits, for a systemd that takes no pidfd. */
int caller_pin(struct pool *pool, struct caller *caller, struct error *error);
