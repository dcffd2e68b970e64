/* The variables of a scope. */
#include "tests/unit/support.h"

#include <stdlib.h>

#include "launcher/cli/become.h"
#include "pam_gres/grant/environment.h"

static struct grant grant;

static struct gres *add_gpu(const char *name, int index, const char *uuid, unsigned env)
{
    struct gres *gres = PUSH(scratch, grant.gres, grant.n_gres);

    *gres = (struct gres){.name = name, .index = index, .uuid = uuid, .env = env};
    return gres;
}

/* Those that are set and start with the prefix. */
static const char *variables(const char *prefix, struct visibility visibility)
{
    struct strv all = {0}, set = {0};

    assert_int_equal(grant_environment(scratch, &grant, visibility, &all), 0);
    assert_int_equal(all.n, 18); /* each that is not set is removed */
    EACH_STRING (entry, all)
        if (strchr(*entry, '=') && after_prefix(*entry, prefix))
            strv_add(scratch, &set, *entry);
    return joined(set);
}

static const char *cuda(struct visibility visibility)
{
    return after_prefix(variables("CUDA_V", visibility), "CUDA_VISIBLE_DEVICES=");
}

static const struct visibility usual;

TEST(drivers_count_from_zero)
{
    grant = (struct grant){.id = "12,13", .source = SOURCE_SLURM};
    add_gpu("gpu", 5, "GPU-5", ENV_NVIDIA);
    add_gpu("shard", 2, "GPU-2", ENV_NVIDIA);
    add_gpu("shard", 2, "GPU-2", ENV_NVIDIA);
    add_gpu("gpu", 1, "GPU-1", ENV_ALL)->withheld = true;
    add_gpu("fpga", 0, NULL, 0);
    expect(variables("", usual),
           "GRES_GRANT=12,13 GRES_GPUS=2,5 SLURM_JOB_ID=12 SLURM_JOB_GPUS=2,5 SLURM_GPUS_ON_NODE=2 "
           "CUDA_VISIBLE_DEVICES=0,1 CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

TEST(a_grant_without_gpus)
{
    grant = (struct grant){.id = "4.head", .source = SOURCE_TORQUE};
    expect(variables("", usual), "GRES_GRANT=4.head PBS_JOBID=4.head");
}

TEST(flags_pick_the_vendors)
{
    grant = (struct grant){.id = "L1"};
    struct gres *gpu = add_gpu("gpu", 3, NULL, 0);
    expect(variables("", usual), "GRES_GRANT=L1 GRES_GPUS=3");
    gpu->env = ENV_AMD;
    expect(variables("", usual), "GRES_GRANT=L1 GRES_GPUS=3 ROCR_VISIBLE_DEVICES=0");
    gpu->env = ENV_INTEL | ENV_OPENCL;
    expect(variables("", usual),
           "GRES_GRANT=L1 GRES_GPUS=3 ZE_AFFINITY_MASK=0 GPU_DEVICE_ORDINAL=0");
}

TEST(each_vendor_counts_its_own_gpus)
{
    const struct visibility several = {.in_bare_fence = true};

    grant = (struct grant){.id = "L1"};
    add_gpu("gpu", 0, "GPU-00ff", ENV_AMD)->files = split(scratch, "/dev/dri/renderD128", " ");
    add_gpu("gpu", 1, "GPU-1", ENV_NVIDIA);
    expect(cuda(usual), "0");
    expect(cuda(several), "GPU-1");
    expect(variables("ROCR", usual), "ROCR_VISIBLE_DEVICES=0");

    /* A gres.conf without Flags= sets every variable. */
    grant.n_gres = 1;
    grant.gres[0].env = ENV_ALL;
    expect(cuda(several), "0");
}

TEST(when_uuids_are_used)
{
    grant = (struct grant){.id = "L1"};
    struct gres *gpu = add_gpu("gpu", 3, "GPU-3", ENV_NVIDIA);
    expect(cuda((struct visibility){.style = VISIBLE_UUID}), "GPU-3");
    expect(cuda((struct visibility){.in_bare_fence = true}), "GPU-3");
    expect(cuda((struct visibility){.style = VISIBLE_INDEX, .in_bare_fence = true}), "0");
    expect(cuda((struct visibility){.style = VISIBLE_INDEX, .unfiltered = true}), "3");

    gpu->files = split(scratch, "/dev/nvidia0 /dev/nvidia-caps/nvidia-cap12", " ");
    gpu->uuid = "MIG-a";
    expect(cuda(usual), "0");
    struct grant two = {0};
    grant_merge(scratch, &two, &grant);
    *PUSH(scratch, two.gres, two.n_gres) =
        (struct gres){.name = "gpu", .index = 2, .env = ENV_NVIDIA};
    expect(cuda((struct visibility){.among = &two}), "MIG-a");
    gpu->uuid = "MIG-GPU-3/1/0";
    expect(cuda((struct visibility){.style = VISIBLE_UUID}), "0");
    gpu->uuid = "MIG-a";
    add_gpu("gpu", 4, NULL, ENV_NVIDIA);
    expect(cuda((struct visibility){.style = VISIBLE_UUID}), "0,1");
}

TEST(srun_gets_the_first_component_of_a_heterogeneous_job)
{
    grant =
        (struct grant){.id = "11,7", .name = "10+1,6_2", .source = SOURCE_SLURM, .components = 2};
    expect(variables("", usual), "GRES_GRANT=11,7 SLURM_JOB_ID=10 SLURM_HET_SIZE=2");
    grant = (struct grant){.id = "7,11", .name = "6_2,10+1", .source = SOURCE_SLURM};
    expect(variables("", usual), "GRES_GRANT=7,11 SLURM_JOB_ID=7");
}

TEST(env_uuid_names_gpus_as_the_job_has_them)
{
    grant = (struct grant){.id = "7"};
    add_gpu("gpu", 3, "GPU-3", ENV_NVIDIA | ENV_BY_UUID);
    expect(cuda(usual), "GPU-3");
}

TEST(a_part_of_a_job_counts_among_all_that_the_driver_sees)
{
    grant = (struct grant){.id = "7"};
    add_gpu("gpu", 5, NULL, ENV_NVIDIA);
    add_gpu("gpu", 2, NULL, ENV_NVIDIA);
    add_gpu("gpu", 1, NULL, ENV_AMD);
    struct grant whole = grant;

    grant.n_gres = 1;
    expect(cuda((struct visibility){.among = &whole}), "1");
}

TEST(no_inherited_variable_is_left_to_hide_a_gpu)
{
    struct strv all = {0},
                names =
                    split(scratch,
                          "HIP_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES ONEAPI_DEVICE_SELECTOR", " ");

    grant = (struct grant){.id = "L1"};
    add_gpu("gpu", 3, NULL, ENV_ALL);
    assert_int_equal(grant_environment(scratch, &grant, usual, &all), 0);
    assert_true(strv_within(&names, &all));
}

TEST(amds_second_layer_counts_what_the_first_has_left)
{
    grant = (struct grant){.id = "L1"};
    add_gpu("gpu", 3, NULL, ENV_ALL)->files = split(scratch, "/dev/dri/renderD131", " ");
    expect(variables("ROCR", (struct visibility){.unfiltered = true}), "ROCR_VISIBLE_DEVICES=3");
    expect(cuda((struct visibility){.unfiltered = true}), "0");
    expect(variables("GPU_", (struct visibility){.unfiltered = true}), "GPU_DEVICE_ORDINAL=0");
}

#define GROWTH "XLA_PYTHON_CLIENT_PREALLOCATE=false TF_FORCE_GPU_ALLOW_GROWTH=true"

static struct gres *add_share(int index, int64_t gib)
{
    struct gres *gres = add_gpu("gpu", index, NULL, ENV_NVIDIA);

    gres->memory = INT64_C(80) << 30;
    gres->share = gib << 30;
    return gres;
}

TEST(frameworks_are_told_the_share)
{
    grant = (struct grant){.id = "L1"};
    add_share(0, 8);
    expect(variables("GRES_GPU_", usual), "GRES_GPU_MEM=8589934592 GRES_GPU_DEFAULTS=" GROWTH
                                          " XLA_PYTHON_CLIENT_MEM_FRACTION=0.1000 "
                                          "PYTORCH_ALLOC_CONF=per_process_memory_fraction:0.1000");
    /* Shares of one GPU add up, and of several GPUs the least counts. */
    add_share(0, 12);
    add_share(1, 40);
    assert_non_null(strstr(variables("GRES_GPU_", usual), "MEM=21474836480 "));
    assert_non_null(strstr(variables("GRES_GPU_", usual), "FRACTION=0.2500 "));
}

TEST(no_fraction_shrinks_a_whole_gpu_or_a_capped_share)
{
    grant = (struct grant){.id = "L1"};
    add_share(0, 8)->capped = true;
    expect(variables("GRES_GPU_D", usual), "GRES_GPU_DEFAULTS=" GROWTH);
    grant = (struct grant){.id = "L1,L2"};
    add_share(1, 0);
    expect(variables("GRES_GPU_", usual), "");
    add_share(0, 8);
    expect(variables("GRES_GPU_D", usual), "GRES_GPU_DEFAULTS=" GROWTH);
}

static const char *exported(const char *defaults)
{
    struct strv given = {0};

    strv_add(scratch, &given,
             defaults ? format("GRES_GPU_DEFAULTS=%s", defaults) : "GRES_GPU_DEFAULTS");
    export_variables(scratch, &given);
    return format("%s %s %s", or_else(getenv("ONE"), "-"), or_else(getenv("TWO"), "-"),
                  or_else(getenv("XLA_PYTHON_CLIENT_MEM_FRACTION"), "-"));
}

TEST(the_users_setting_wins_and_ours_stay_with_their_share)
{
    assert_int_equal(setenv("TWO", "b", 1), 0);
    expect(exported("ONE=a TWO=b"), "a b -");
    expect(exported("ONE=c TWO=c XLA_PYTHON_CLIENT_MEM_FRACTION=0.1"), "c b 0.1");
    expect(exported(NULL), "- b -");
    expect(exported("ONE=a"), "a b -");
    assert_int_equal(setenv("ONE", "mine", 1) | setenv("XLA_CLIENT_MEM_FRACTION", "0.5", 1), 0);
    expect(exported("ONE=c XLA_PYTHON_CLIENT_MEM_FRACTION=0.1"), "mine b -");
    expect(exported(NULL), "mine b -");
}
