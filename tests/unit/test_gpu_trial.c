/* What gres check --gpus makes of what CUDA shows. */
#include "launcher/check/gpu_trial.h"
#include "launcher/util/fatal_pool.h"
#include "tests/unit/support.h"

static const char *fault(const char *uuid, const char *shown, const char *error, bool untried)
{
    struct gpu_trial trial = {error, untried, split(scratch, shown, ",")};

    return or_else(gpu_trial_fault(scratch, &trial, uuid ? &(struct gres){.uuid = uuid} : NULL),
                   "");
}

TEST(exactly_that_gpu)
{
    expect(fault("GPU-ab", "ab", NULL, false), "");
    expect(fault("MIG-ab", "ab", NULL, false), "");
    expect(fault("MIG-GPU-cd/1/0", "ab", NULL, false), "");
    expect(fault("GPU-ab", "cd", NULL, false), "CUDA shows cd, and should show GPU-ab");
    expect(fault("GPU-ab", "ab,cd", NULL, false), "CUDA shows ab, cd, and should show GPU-ab");
    expect(fault("GPU-ab", NULL, NULL, false), "CUDA shows no device");
    expect(fault("GPU-ab", "ab", "no context", false), "no context");
}

TEST(none_without_a_grant)
{
    expect(fault(NULL, NULL, NULL, false), "");
    expect(fault(NULL, NULL, "CUDA cannot start", false), "");
    expect(fault(NULL, NULL, "no library", true), "no library");
    expect(fault(NULL, "ab", NULL, false), "CUDA shows ab, and should show none");
}
