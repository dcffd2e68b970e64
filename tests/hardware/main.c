/* The check on real hardware: see `run`. */
#include "tests/hardware/hardware.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher/check/cuda.h"
#include "launcher/inventory/devices.h"
#include "pam_gres/confine/limits.h"

#define TIME_LIMIT 570 /* seconds */
#define MOST_TRIED 4

static int failures;

bool verdict(bool holds, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    (void)fputs(holds ? "ok " : "FAIL ", stdout);
    (void)vprintf(format, args);
    (void)putchar('\n');
    va_end(args);
    failures += !holds;
    return holds;
}

int status_if_unfinished(void)
{
    return failures ? EXIT_MISMATCH : EXIT_CANNOT_RUN;
}

bool is_reachable(const struct discovery *discovery, const struct gres *gpu)
{
    const struct driver_gpu *known = drivers_find(&discovery->drivers, gpu);

    return gpu->env == ENV_NVIDIA && known && known->memory_total;
}

static void show_files(struct pool *pool, const struct program *program)
{
    struct strv kept = program_files(pool, program);

    printf("     opened: %s\n     keeps: %s\n", strv_join(pool, &program->opened, " "),
           strv_join(pool, &kept, " "));
}

static const char *filter_for(struct pool *pool, const struct node *node, const struct strv *files)
{
    struct limits limits = {0};

    limits_allow(pool, node, files, &limits);
    return filter_create(pool, &limits.devices);
}

static void try_without_gpu(struct pool *pool, const struct node *node)
{
    const char *cgroup = filter_for(pool, node, &(struct strv){0});
    struct program program = program_start(pool, cuda_start, cgroup, NULL);

    verdict(!program.devices.n && !streq(program.problem, NO_ANSWER) &&
                !strstr(or_else(program.problem, ""), "cannot load"),
            "under a filter with no GPU, CUDA shows %zu: %s", program.devices.n,
            or_else(program.problem, "no device"));
    show_files(pool, &program);
    program_stop(&program);
    (void)rmdir(cgroup);
}

static bool draws_on_nvidia(struct pool *pool, const struct program *program)
{
    return strstr(strv_join(pool, &program->devices, ","), "NVIDIA");
}

static void try_drawing(struct pool *pool, const char *cgroup, const struct gres *gpu)
{
    struct program program = program_start(pool, egl_start, NULL, NULL);
    bool can_draw = draws_on_nvidia(pool, &program);

    program_stop(&program);
    if (!can_draw || gres_is_slice(gpu)) {
        printf("note drawing is not tried: no EGL here draws on an NVIDIA GPU\n");
        return;
    }
    struct drivers before = ask_nvml(pool);
    program = program_start(pool, egl_start, cgroup, NULL);
    verdict(draws_on_nvidia(pool, &program), "without nvidia-uvm, OpenGL draws on [%s]",
            strv_join(pool, &program.devices, ","));
    struct drivers during = ask_nvml(pool);
    verdict(count_contexts(&during, gpu) == count_contexts(&before, gpu),
            "that adds %zu contexts to the driver's lists, and none that computes",
            during.n_contexts - before.n_contexts);
    show_files(pool, &program);
    program_stop(&program);
}

/* A desktop gets its screen's GPU without nvidia-uvm, so that it can draw there and not compute. */
static void try_without_uvm(struct pool *pool, const struct device_survey *survey,
                            struct strv guarded, const struct gres *gpu)
{
    struct node node = {0};

    strv_add(pool, &guarded, "/dev/nvidia-uvm");
    devices_compute(pool, survey, &guarded, &node);
    const char *cgroup = filter_for(pool, &node, &gpu->files);
    struct program program = program_start(pool, cuda_start, cgroup, NULL);

    verdict(program.problem && after_prefix(program.problem, "CUDA cannot"),
            "under a filter with gpu %d and without nvidia-uvm: %s", gpu->index,
            or_else(program.problem, "CUDA works"));
    program_stop(&program);
    try_drawing(pool, cgroup, gpu);
    (void)rmdir(cgroup);
}

static void examine_running(struct pool *pool, const struct program *program,
                            const struct gres *gpu, size_t before)
{
    struct strv kept = program_files(pool, program);

    show_files(pool, program);
    verdict(strv_has(&kept, "/dev/nvidia-uvm"), "a program that computes keeps nvidia-uvm open");
    compare_processes(pool, gpu, program->pid, before);
    program_close_gpus(program);

    struct drivers drivers = ask_nvml(pool);
    printf("note after closing /dev/nvidiaN it is %s the driver's list\n",
           count_contexts(&drivers, gpu) > before ? "still in" : "not in");
}

static void try_gpu(struct pool *pool, const struct node *node, const struct gres *gpu)
{
    struct drivers drivers = ask_nvml(pool);
    const char *cgroup = filter_for(pool, node, &gpu->files);
    struct program program = program_start(pool, cuda_start, cgroup, NULL);
    const char *seen = strv_join(pool, &program.devices, ",");

    if (verdict(!program.problem && streq(seen, gpu->uuid + strlen("GPU-")),
                "under a filter with gpu %d, CUDA shows [%s]: %s", gpu->index, seen,
                or_else(program.problem, "it has a context")))
        examine_running(pool, &program, gpu, count_contexts(&drivers, gpu));
    program_stop(&program);
    (void)rmdir(cgroup);
}

/* It also has the driver create the files and load the module that it makes on first use. */
static void try_unfiltered(struct pool *pool, const struct gres *gpu)
{
    struct drivers drivers = ask_nvml(pool);
    struct program program = program_start(pool, cuda_start, NULL, gpu->uuid);

    if (verdict(!program.problem && program.devices.n == 1,
                "with no filter and CUDA_VISIBLE_DEVICES=%s: %s", gpu->uuid,
                or_else(program.problem,
                        program.devices.n == 1 ? "it has a context" : "not one device")))
        examine_running(pool, &program, gpu, count_contexts(&drivers, gpu));
    program_stop(&program);
}

int main(void)
{
    FATAL_POOL(pool);
    struct discovery discovery = {.pool = &pool, .root = "", .topology = &(struct topology){0}};
    struct gres_list idle = {0};
    struct node node = {0};

    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(TIME_LIMIT);
    if (access("/proc/driver/nvidia", F_OK) < 0 || !ask_smi(&pool, "-L").n)
        errx(EXIT_CANNOT_RUN, "this machine has no NVIDIA GPU that nvidia-smi lists");
    if (geteuid() != 0)
        errx(EXIT_CANNOT_RUN, "only root can make a device filter");
    printf("note %s\n", or_else(file_value(&pool, "/proc/driver/nvidia/version"), "no version"));

    discovery.drivers = ask_nvml(&pool);
    discover_gpus(&discovery);
    compare_devices(&discovery);
    compare_cards(&pool);
    EACH (gpu, discovery.gpus.at, discovery.gpus.n)
        if (is_reachable(&discovery, gpu) && gpu->uuid &&
            !count_contexts(&discovery.drivers, gpu) && idle.n < MOST_TRIED)
            *PUSH(&pool, idle.at, idle.n) = *gpu;
    if (!verdict(idle.n, "%zu idle GPUs or slices to try", idle.n) || !idle.at)
        return EXIT_MISMATCH;
    try_unfiltered(&pool, idle.at);

    struct strv guarded = inventory_files(
        &pool, &(struct inventory){.gres = discovery.gpus, .unowned = discovery.unowned});
    struct device_survey survey = devices_survey(&pool, &guarded);
    devices_compute(&pool, &survey, &guarded, &node);
    EACH (gpu, idle.at, idle.n)
        try_gpu(&pool, &node, gpu);
    const char *cgroup = filter_for(&pool, &node, &idle.at->files);
    try_shares(&pool, idle.at, cgroup);
    (void)rmdir(cgroup);
    try_without_gpu(&pool, &node);
    try_without_uvm(&pool, &survey, guarded, idle.at);

    printf("%d mismatches\n", failures);
    return failures ? EXIT_MISMATCH : 0;
}
