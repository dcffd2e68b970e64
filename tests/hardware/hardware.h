/* The parts of the check on real hardware. */
#pragma once

#include "launcher/inventory/discover.h"
#include "launcher/util/fatal_pool.h"

enum { EXIT_MISMATCH = 1, EXIT_CANNOT_RUN = 2 };

/* Prints "ok" or "FAIL" and the words, and counts a failure. Returns `holds`. */
bool verdict(bool holds, const char *format, ...) PRINTF(2);
/* The exit status of a run that cannot go on, which must not hide a mismatch. */
int status_if_unfinished(void);

/* Whether it is an NVIDIA GPU of this container. /proc shows those of the whole host. */
bool is_reachable(const struct discovery *discovery, const struct gres *gpu);

/* What NVML tells now, through our own code. */
struct drivers ask_nvml(struct pool *pool);
/* The lines that nvidia-smi prints. */
struct strv ask_smi(struct pool *pool, const char *arguments);
/* Holds discovery, loads and memory against nvidia-smi. */
void compare_devices(const struct discovery *discovery);
/* The same for each card's health, links and memory node. */
void compare_cards(struct pool *pool);
/* The same for the process lists. The GPU had `before` contexts until `pid` made its own. */
void compare_processes(struct pool *pool, const struct gres *gpu, pid_t pid, size_t before);
size_t count_contexts(const struct drivers *drivers, const struct gres *gpu);

/* Makes a cgroup below ours with a filter for these entries of DeviceAllow=. Returns its path. */
const char *filter_create(struct pool *pool, const struct strv *allowed);

#define NO_ANSWER "the program gave no answer"

/* Like cuda_start(), but it draws, on every device that it can. It appends their names. */
int egl_start(struct pool *pool, struct strv *renderers, struct error *error);

/* A program that uses GPUs, in a process of its own. */
struct program {
    pid_t pid;
    int commands, answers;
    struct strv devices; /* as its start has named them */
    const char *problem; /* or NULL */
    struct strv opened;  /* the device files that were opened while it started */
};

/* `cgroup` and `visible`, the value of CUDA_VISIBLE_DEVICES, may be NULL. */
struct program program_start(struct pool *pool, __typeof__(egl_start) *start, const char *cgroup,
                             const char *visible);
/* The device files that it has open or mapped. */
struct strv program_files(struct pool *pool, const struct program *program);
/* Has it close the files of its GPUs, and keep the others. */
void program_close_gpus(const struct program *program);
void program_stop(const struct program *program);

/* Goes over a share of the idle GPU, in the cgroup at that path. */
void try_shares(struct pool *pool, const struct gres *gpu, const char *directory);
