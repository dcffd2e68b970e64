/*
 * The state that the stand-ins for NVIDIA's libraries share, in $FAKE_GPU or /run/fake-gpu.
 *
 *   devices     in NVML's order, one a line; without the file there is no driver
 *       gpu MINOR MIG_ENABLED UUID NAME
 *       slice GPU_INSTANCE COMPUTE_INSTANCE UUID NAME    of the gpu line before it
 *       hole                                  a position among the slices that has none
 *       denied, lost, stuck                   a GPU that is counted but gives no handle
 *   contexts/UUID.PID.KIND.MIB    KIND is C, G or M, for an MPS client. An empty one uses MIB;
 *       else each line is an allocation: BYTES ACCOUNT
 *   size.MINOR  the card's memory in MiB, if it is not 80 GiB; the driver reserves 512 MiB of it
 *   slice_size  the same for every MIG slice
 *   limits      NVML has the calls for a cgroup's limit; if it says 0, they are not supported
 *   limit.MINOR.ACCOUNT    HARD SOFT. An account is a cgroup's inode number, which is never reused.
 *   load.MINOR  a percentage
 *   hang        starting a library waits while it is there; if it names a file, in reading that
 *   slow        the seconds that NVML takes to start each GPU
 *   mismatch    the libraries are of another version than the module
 *   persistent  persistence mode is on
 *   starts      gets a byte each time that NVML starts
 *   spent       gets a line each time that NVML shuts down: the CPU nanoseconds that it has taken
 *   recovery.MINOR, remap_failed.MINOR, remap_pending.MINOR, retiring.MINOR, ecc.MINOR,
 *   fabric.MINOR, fabric_status.MINOR, numa.MINOR      numbers, as nvml.h has them
 *   reset.MINOR    calls on the GPU fail, as it needs a reset; `stuck` fails so at the handle
 *   link.MINOR.N   the PCI bus at the other end of NVLink N; 0 for a link that is down
 *   wide        process entries have the size of the first drivers of release 535
 *
 * A context lives while its file is locked. As with the real driver's /dev/nvidiactl, the lock
 * outlives the closing of /dev/nvidiaN, and stays in a forked child under its maker's pid.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>

#define MIB (1ULL << 20)
#define RESERVED (512 * MIB)
#define CGROUPS "/sys/fs/cgroup"
/* Two accounts that are no cgroup's. */
#define NO_ACCOUNT 0ULL
#define MANAGED (~0ULL)

#define API(declaration) \
    int declaration; \
    int declaration

/* Both libraries can be in one process, and each has its own copy. */
#pragma GCC visibility push(hidden)

struct device {
    const char *kind, *uuid, *name;
    unsigned first, second;
};

struct memory {
    /* `charged` is the part of `allocated` that is on the account asked for. */
    unsigned long long allocated, charged, managed;
};

struct context {
    unsigned pid;
    char kind;
    struct memory memory;
};

struct limit {
    unsigned long long account, hard, soft;
};

extern struct device devices[], *devices_end;

/* Returns false if there is no driver. */
bool driver_start(void);
bool device_is(const struct device *device, const char *kind);
/* A path in the state's directory. It lasts until the next call. */
const char *driver_path(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The first line of a file, or NULL. It lasts until the next call. */
const char *first_line(const char *path);
/* The number in the GPU's file of this name, or -1 if it has none. */
long device_fact(const struct device *gpu, const char *name);
/* Opens the GPU's file, as the libraries do with each one that they can. False if it is denied. */
bool device_open(const struct device *gpu);
/* Closes them all. */
void devices_close(void);

unsigned long long device_size(const struct device *device);
/* Reads the device's next live context from the open directory of contexts, which may be NULL. */
bool context_next(DIR *contexts, const struct device *device, unsigned long long account,
                  struct context *context);
/* The sum over its live contexts. */
struct memory device_memory(const struct device *device, unsigned long long account);
/* The limit of a cgroup's directory, or else of its nearest ancestor that has one. */
struct limit limit_nearest(const struct device *gpu, const char *cgroup);
/* Allocations and changes of a limit take turns. Closing the descriptor ends the turn. */
int accounts_lock(void);

/* Counts the CPU time of the rest of the block, if `timing` is set. Blocks must not nest. */
#define TIMED __attribute__((cleanup(clock_stop), unused)) long long started = clock_start()
extern bool timing;
extern long long time_spent;
long long clock_start(void);
void clock_stop(const long long *started);

#pragma GCC visibility pop
