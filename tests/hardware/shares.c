/* A real allocation over a share, against the cap or the watch that this GPU has. */
#include "tests/hardware/hardware.h"

#include <dlfcn.h>
#include <stdio.h>

#include "launcher/allocate/gpu_sizes.h"
#include "launcher/allocate/share_accounts.h"
#include "launcher/check/cuda.h"
#include "launcher/inventory/dmem.h"
#include "launcher/inventory/keeping.h"
#include "launcher/inventory/nvml.h"
#include "launcher/inventory/nvml_limits.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/child.h"
#include "pam_gres/base/quantity.h"

#define SHARE (INT64_C(1) << 30)
#define TOO_MUCH (2 * SHARE)

/* A share, and a neighbour that has all the rest of the GPU. */
struct trial {
    struct pool *pool;
    struct gres gpu, held[2];
    struct grant leases[2];
    const char *directory; /* of the first one's cgroup */
};

static int64_t bytes_to_take;

static int allocate_on_gpu(struct pool *pool, struct strv *uuids, struct error *error)
{
    int (*allocate)(unsigned long long *, size_t);
    int r = cuda_start(pool, uuids, error);

    if (r < 0)
        return r;
    *(void **)&allocate = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemAlloc_v2");
    r = allocate ? allocate(&(unsigned long long){0}, (size_t)bytes_to_take) : -1;
    return r == 0 ? 0 : fail(error, ENOMEM, "the allocation fails with %d", r);
}

static struct program take(struct trial *trial, const char *directory, int64_t bytes)
{
    bytes_to_take = bytes;
    return program_start(trial->pool, allocate_on_gpu, directory, trial->gpu.uuid);
}

static bool is_out_of_memory(const struct program *program)
{
    return streq(program->problem, "the allocation fails with 2");
}

/* All that runs on the GPU counts as the first share's, as the driver's pids may be the host's. */
static struct gpu_accounts measure(struct trial *trial)
{
    struct drivers drivers = ask_nvml(trial->pool);
    const struct driver_gpu *gpu = drivers_find(&drivers, &trial->gpu);
    struct gpu_accounts accounts = {.gpu = &trial->gpu, .in_use = gpu ? gpu->memory_used : 0};
    struct share_claim claim = {.leases = split(trial->pool, trial->leases[0].id, ",")};

    for (int i = 0; i < 2; i++)
        *PUSH(trial->pool, accounts.at, accounts.n) =
            (struct share_account){&trial->leases[i], &trial->held[i], 0};
    EACH (context, drivers.contexts, gpu ? drivers.n_contexts : 0)
        claim.context.memory += streq(context->file, gpu->file) ? context->memory : 0;
    *PUSH(trial->pool, accounts.claims, accounts.n_claims) = claim;
    accounts_charge(&accounts);
    return accounts;
}

static const char *limit_in_child(void *data)
{
    const struct trial *trial = data;

    return or_else(nvml_limit(NVML_LIBRARY, trial->gpu.uuid, trial->directory, trial->held[0].room),
                   "");
}

static bool put_cap(struct trial *trial)
{
    const char *cgroup = after_prefix(trial->directory, CGROUP_ROOT), *problem = "no answer";
    bool by_dmem = trial->gpu.keeping == KEPT_BY_DMEM;

    if (trial->gpu.keeping <= KEPT_BY_WATCH)
        return false;
    if (!cgroup || !cgroup_enable(trial->pool, cgroup, by_dmem ? "dmem" : "misc")) {
        printf("note no cap is tried: its controller cannot be enabled here\n");
        return false;
    }
    if (by_dmem)
        problem =
            or_else(dmem_limit(trial->pool, cgroup, trial->gpu.region, trial->held[0].room), "");
    else
        (void)child_run(trial->pool, "NVML", limit_in_child, trial,
                        monotonic_usec() + 60 * USEC_PER_SEC, &problem, &(struct error){0});
    return verdict(!*problem, "the cap is set and read back%s%s", *problem ? ": " : "", problem);
}

static void go_over_under_watch(struct trial *trial)
{
    struct pool *pool = trial->pool;
    struct program greedy = take(trial, trial->directory, TOO_MUCH);
    struct gpu_accounts accounts = measure(trial);

    verdict(!greedy.problem && accounts_offender(&accounts, 1 + SHARE_NOTICE) == accounts.at,
            "a second process takes 2G more: the watch finds %s in use, and the neighbour %s short",
            format_size(pool, accounts.at[0].used),
            format_size(pool, accounts_shortfall(&accounts)));
    struct program neighbour = take(trial, NULL, trial->held[1].share);
    verdict(is_out_of_memory(&neighbour), "the neighbour is indeed short: %s",
            or_else(neighbour.problem, "it gets its share"));
    program_stop(&neighbour);
    program_stop(&greedy);
}

void try_shares(struct pool *pool, const struct gres *gpu, const char *directory)
{
    struct trial trial = {pool, *gpu, .directory = directory,
                          .leases = {{.id = "L1", .warned_over = 1}, {.id = "L2"}}};
    struct drivers drivers = ask_nvml(pool);

    EACH (known, drivers.gpus, drivers.n_gpus)
        known->has_figures = known->lists;
    gres_find_keeping(pool, &drivers,
                      &(struct controllers){file_value(pool, CGROUP_ROOT "/cgroup.controllers"),
                                            file_value(pool, CGROUP_ROOT "/dmem.capacity")},
                      &trial.gpu);
    printf("note gpu %d has %s, of which programs can have %s; its way is %s\n", gpu->index,
           format_size(pool, trial.gpu.memory), format_size(pool, trial.gpu.room),
           keeping_name(trial.gpu.keeping));
    trial.held[0] = gres_held(&trial.gpu, 1, SHARE);
    trial.held[1] = gres_held(&trial.gpu, 1, largest_share(&trial.gpu) - trial.held[0].room);
    if (!trial.gpu.keeping || trial.held[1].share < TOO_MUCH) {
        printf("note no share is tried on it\n");
        return;
    }

    bool capped = put_cap(&trial);
    struct program modest = take(&trial, directory, SHARE);
    struct gpu_accounts accounts = measure(&trial);
    verdict(!modest.problem && accounts.at[0].used >= SHARE && !account_excess(accounts.at) &&
                !accounts_unbooked(&accounts),
            "a program that takes its share of 1G uses %lldM, and the GPU %lldM: %s",
            (long long)(accounts.at[0].used >> 20), (long long)(accounts.in_use >> 20),
            or_else(modest.problem, "the limit has room for its context"));
    if (capped) {
        struct program greedy = take(&trial, directory, TOO_MUCH);
        verdict(greedy.problem && !streq(greedy.problem, NO_ANSWER),
                "under the cap, a second process does not get 2G more: %s",
                or_else(greedy.problem, "it does"));
        program_stop(&greedy);
    } else {
        go_over_under_watch(&trial);
    }
    struct program neighbour = take(&trial, NULL, trial.held[1].share);
    verdict(!neighbour.problem, "beside the share, a neighbour takes the other %s: %s",
            format_size(pool, trial.held[1].share), or_else(neighbour.problem, "it fits"));
    program_stop(&neighbour);
    program_stop(&modest);
}
