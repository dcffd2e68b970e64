/* Samples what the submitted runs use, and the load of the other grants, into their records. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/upkeep/wakeups.h"

/* When each submitted run that is under way began. */
struct moments meter_list_runs(struct pool *pool, const struct all_records *records);

/* When the next sample is due after one at `last`, on the monotonic clock; 0 for never. Pure. */
int64_t meter_due(const struct moments *begun, int64_t last);

/* What a driver's answer says of one run. */
struct gpu_reading {
    int64_t memory; /* on the GPU where it has most */
    int load;       /* the mean of its GPUs', or -1 */
};

/*
 * Of a GPU that the run has to itself, everything counts. Of any other, only the processes in
 * `own`. `holder` is the run's lease, or the reservation that it runs in. Pure.
 */
struct gpu_reading meter_read_gpus(const struct drivers *drivers, const struct grant *lease,
                                   const struct grant *holder, const struct pids *own);

/* Adds a reading from `age` seconds into the run, which stands for the time since the last. Pure.
 */
void meter_add_reading(struct run_use *use, struct gpu_reading reading, int64_t age);

/* Takes a sample of each run that is old enough. Returns meter_list_runs(). */
struct moments meter_sample(struct view *view);

/* Adds the view's answer to each other grant that has a GPU. It asks no driver. */
void meter_note_loads(struct view *view);
