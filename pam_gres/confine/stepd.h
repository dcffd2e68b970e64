/*
 * A client for the socket of a Slurm job's extern step. That is no public interface, so every
 * answer is checked, and no wait is endless. The numbers are the same from Slurm 22.05
 * to 26.05.
 */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/patience.h"
#include "pam_gres/grant/node.h"

#define MOST_NAMESPACES 8
#define NO_EXTERN_STEP "the job has no extern step (PrologFlags=Contain)"

struct stepd {
    int fd;
    struct patience patience;
    pid_t pid;
    int version;

    uid_t uid;   /* of the job */
    int display; /* 0 without --x11 */
    const char *xauthority;
    struct job_namespace {
        int type, fd;
    } namespaces[MOST_NAMESPACES];
    size_t n_namespaces;
};

#define AUTO_STEPD CLEANUP(stepd_close)

const char *stepd_socket_path(struct pool *pool, const struct node *node, const char *job);

/* Connects, if root listens there. `stepd` has its patience, and -1 for its fd. */
int stepd_connect(struct stepd *stepd, const char *path, struct error *error);

/* Fills in what the step tells of its job. This changes nothing. */
int stepd_describe(struct pool *pool, struct stepd *stepd, struct error *error);

/*
 * Waits until no other login is being taken into this step, as a daemon can crash if it takes in
 * many at once. Returns a descriptor that holds the turn until it is closed.
 */
int stepd_await_turn(struct stepd *stepd, const char *lock_path, struct error *error);

/*
 * Has the step take the process in; 0 is one that has entered alone. After -ETIMEDOUT it may yet do
 * so, at any time. -ESTALE says that the step is ending, and may have made its last look for
 * processes to kill.
 */
int stepd_adopt(struct stepd *stepd, pid_t pid, struct error *error);

void stepd_close(struct stepd *stepd);
