/* What keeps a share of each kind of GPU, and what would give it a hard cap. */
#include "launcher/check/checks.h"

#include "launcher/show/gpu_budget.h"

/* GPUs for which the finding reads the same. */
struct kind {
    const char *type, *cause, *fix;
    struct idset indexes;
};

static const char *const causes[] = {
    [WAY_NONE] =
        "--gpu-mem is refused, as the driver can neither limit nor tell a process's memory",
    [WAY_WATCH] = "shares have no hard cap; one that is over is ended if it cuts into another",
    [WAY_DRIVER] = "NVIDIA's driver refuses an allocation over a share",
    [WAY_DMEM] = "the kernel's dmem controller refuses an allocation over a share",
    [WAY_ADVISORY] = "shares are booked, and neither capped nor watched",
    [WAY_SCHEDULER] = "only the scheduler caps a job's GPU memory, and --gpu-mem is refused",
};

static bool is_nvidia(const struct gres *gpu)
{
    EACH_STRING (file, gpu->files)
        if (is_nvidia_card(*file))
            return true;
    return false;
}

static const char *way_to_a_cap(const struct drivers *drivers, const struct gres *gpu)
{
    const struct driver_gpu *told = drivers_find(drivers, gpu);

    if (gres_is_slice(gpu))
        return "no cap holds within a MIG slice; for a hard limit, lease slices whole";
    if (!is_nvidia(gpu))
        return "a hard cap needs Linux 6.14 or later with CONFIG_CGROUP_DMEM, and one region "
               "for the GPU in /sys/fs/cgroup/dmem.capacity";
    if (!told)
        return "install NVIDIA's libnvidia-ml.so.1; from release 615 on it also gives a hard cap";
    if (!told->has_limits)
        return "for a hard cap, install release 615 or later of NVIDIA's driver";
    return told->stays_awake ? "for a hard cap, boot a kernel that has the misc cgroup controller"
                             : "for a hard cap, enable nvidia-persistenced: the driver forgets "
                               "its limits when a GPU sleeps";
}

static struct kind kind_of(struct pool *pool, const struct view *view, const struct gres *gpu)
{
    struct share_rules rules = share_rules_of(view);
    enum way way = way_of(rules, gpu);
    const char *words = way == WAY_NONE && !gpu->room
                            ? "--gpu-mem is refused, as the size of the memory is not known"
                            : causes[way];
    struct kind kind = {gpu->type, .cause = pool_printf(pool, "%s (%s)", words, way_names[way])};

    if (way == WAY_NONE || way == WAY_WATCH || (way == WAY_ADVISORY && !gpu->keeping))
        kind.fix = way_to_a_cap(&view->drivers, gpu);
    else if (way == WAY_ADVISORY)
        kind.fix = pool_printf(pool, "with %s they are kept by %s",
                               rules.advisory ? "GpuMemory=enforce" : "Mode=enforce",
                               way_names[gpu->keeping]);
    return kind;
}

void check_shares(struct findings *findings, const struct view *view)
{
    struct pool *pool = findings->pool;
    struct kind *kinds = NULL;
    size_t n = 0;

    EACH (gpu, view->inventory.gres.at, view->inventory.gres.n) {
        /* Without an address or a size, no driver has told of it. */
        if (!gres_is_gpu(gpu) || gres_is_shared(gpu) || (!gpu->memory && !gpu->pci))
            continue;
        struct kind own = kind_of(pool, view, gpu), *same = NULL;
        EACH (kind, kinds, n)
            if (streq(kind->type, own.type) && streq(kind->cause, own.cause) &&
                streq(kind->fix, own.fix))
                same = kind;
        if (!same)
            *(same = PUSH(pool, kinds, n)) = own;
        idset_add(&same->indexes, gpu->index);
    }
    EACH (kind, kinds, n) {
        finding_add(findings, SEVERITY_NOTE, "share-keeping", NOWHERE, "gpu %s%s: %s",
                    idset_format(pool, &kind->indexes),
                    kind->type ? pool_printf(pool, " (%s)", kind->type) : "", kind->cause);
        if (kind->fix)
            finding_fix(findings, "%s", kind->fix);
    }
}
