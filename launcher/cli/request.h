/* REQUEST on the command line, and waiting for the lease that it asks for. */
#pragma once

#include "launcher/cli/ids.h"

#define REQUEST_LETTERS "G:c:t:"

#define IMMEDIATE_HELP \
    "  -I, --immediate[=SECONDS]         fail rather than wait (longer than SECONDS)\n"
#define REQUEST_HELP \
    "REQUEST:\n" \
    "  --gres=NAME[:TYPE][:COUNT][,...]  as in Slurm; or Maui's GRES:NAME[@COUNT][:...]\n" \
    "  -G, --gpus=[TYPE:]N               N GPUs\n" \
    "  --index=LIST                      these very GPUs, as gres status numbers them\n" \
    "  --gpu-mem=SIZE                    only this much of each GPU's memory, such as 8G\n" \
    "  --min-gpu-mem=SIZE                only GPUs that have at least this much memory\n" \
    "  -c, --cpus=N                      N CPUs; by default the GPUs' share of their cores\n" \
    "  --mem=SIZE                        a memory limit, such as 16G\n" \
    "  -t, --time=TIME                   a time limit: 90m, 1.5h, 2d, 1w, or Slurm's forms\n" \
    "  --gres-flags=enforce-binding      wait for cores that are bound to the GPUs\n" \
    "  --gres-flags=disable-binding      take any cores\n" \
    "  --note=TEXT                       what it is for, shown in gres status\n"

#define SIGNAL_HELP \
    "  --signal=SIG@TIME                 send the command SIG that long before its limit\n"

extern const struct option run_options[], submit_options[], reserve_options[];

struct order {
    struct call call;
    int64_t patience;                           /* seconds to wait in the queue; 0 for no limit */
    const char *output, *array, *file, *notify; /* as typed */
    const char *after, *after_any;              /* lists of ids */
    bool only_fence;
};

/* For -j: the leases in a word's ranges, with its other ids. */
const char *job_argument(struct cli *cli, const char *word);

/* Reads the command's options, and exits on bad usage. */
struct order order_parse(struct cli *cli);

/* Refuses a command whose work would not outlive a lease that ends with it. */
int order_check_command(struct cli *cli, char *const *command);
/* Asks for the lease and waits for its turn, through restarts of gresd. */
int order_lease(struct cli *cli, struct order *order, struct reply *ret);
