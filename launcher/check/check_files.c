/* The device files of the inventory. */
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "launcher/check/checks.h"
#include "pam_gres/base/quantity.h"

#define CAPABILITY "/dev/nvidia-caps/nvidia-cap"

/* One GRES's use of a file. Two paths to one device have the same identity. */
struct use {
    const char *identity, *path;
    const struct gres *gres;
};

static bool is_nvidia_gpu(const char *path)
{
    return parse_number(after_prefix(path, "/dev/nvidia"), INT32_MAX, &(int64_t){0});
}

/* The driver numbers them from 3 on: a GPU instance, then its eight compute instances. */
static bool is_gpu_instance(const char *path)
{
    int64_t minor;
    return parse_number(after_prefix(path, CAPABILITY), INT32_MAX, &minor) && minor % 9 == 3;
}

static void check_slice(struct findings *findings, const struct gres *slice)
{
    int parents = 0, instances = 0, capabilities = 0;

    EACH (file, slice->files.at, slice->n_named) {
        parents += is_nvidia_gpu(*file);
        instances += is_gpu_instance(*file);
        capabilities += after_prefix(*file, CAPABILITY) != NULL;
    }
    if (!parents) {
        finding_add(findings, SEVERITY_WARNING, "mig-parent", slice->place,
                    "this MIG slice lacks its parent GPU, /dev/nvidiaN");
        finding_fix(findings, "list the parent and both capabilities in MultipleFiles=");
    }
    if (!instances || capabilities == instances) {
        finding_add(findings, SEVERITY_WARNING, "mig-capability", slice->place,
                    "this MIG slice lacks the capability of its %s instance",
                    instances ? "compute" : "GPU");
        finding_fix(findings, "list both capabilities in MultipleFiles=; "
                              "/proc/driver/nvidia-caps/mig-minors has their numbers");
    }
}

static void check_not_common(struct findings *findings, const struct gres *gres, const char *path)
{
    static const char *const common[] = {
        "/dev/null",      "/dev/zero",       "/dev/full", "/dev/random",
        "/dev/urandom",   "/dev/tty",        "/dev/ptmx", "/dev/kfd",
        "/dev/nvidiactl", "/dev/nvidia-uvm", NULL};

    if (word_index(common, path) < 0)
        return;
    finding_add(findings, SEVERITY_ERROR, "file-common", gres->place,
                "%s is needed by others too, but as a GRES it would open only for its holder",
                path);
    finding_fix(findings, "name only the files that belong to this one device");
}

/* Returns whether it can be the path of a device at all. */
static bool check_spelling(struct findings *findings, const struct gres *gres, const char *path)
{
    if (*path == '/' && !strpbrk(path, "*?{}'"))
        return true;
    finding_add(findings, SEVERITY_ERROR, "file-name", gres->place,
                "%s is taken letter for letter, and is not the full path of a device", path);
    finding_fix(findings, "write paths from /, and several as in /dev/nvidia[0-3]");
    return false;
}

/* Returns the file's identity. */
static const char *check_on_disk(struct findings *findings, const struct gres *gres,
                                 const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0) {
        /* gresd creates the files of NVIDIA's GPUs; check_outages() tells if it could not. */
        if ((errno != ENOENT && errno != ENOTDIR) ||
            (gres->pci && after_prefix(path, "/dev/nvidia")))
            return path;
        finding_add(findings, SEVERITY_ERROR, "file-missing", gres->place, "%s does not exist",
                    path);
        finding_fix(findings, "load the device's driver, or correct the name");
        return path;
    }
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return pool_printf(findings->pool, "%c %u:%u", S_ISCHR(status.st_mode) ? 'c' : 'b',
                           major(status.st_rdev), minor(status.st_rdev));
    finding_add(findings, SEVERITY_WARNING, "file-no-device", gres->place,
                "%s is no device, so the kernel cannot keep anyone from it", path);
    finding_fix(findings, "name a device file, or leave File= out and give Count=");
    return path;
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    int order = strcmp(a->identity, b->identity);

    return order ? order : (a->gres > b->gres) - (a->gres < b->gres);
}

static void check_repeat(struct findings *findings, const struct use *first,
                         const struct use *again)
{
    struct pool *pool = findings->pool;
    const struct gres *gres = first->gres;

    /* Slices share their GPU, and compute instances their GPU instance. */
    if (gres != again->gres && gres_is_slice(gres) && gres_is_slice(again->gres) &&
        (!after_prefix(first->path, CAPABILITY) ||
         (is_gpu_instance(first->path) && !gres_same(gres, again->gres))))
        return;
    finding_add(
        findings, SEVERITY_WARNING, "file-repeated", again->gres->place, "%s%s %s", again->path,
        streq(first->path, again->path)
            ? ""
            : pool_printf(pool, ", the same device as %s,", first->path),
        gres == again->gres
            ? "is named twice"
            : pool_printf(pool,
                          "also belongs to %s %d on line %u, so their holders are not kept apart",
                          gres->name, gres->index, gres->place.line));
    finding_fix(findings, "name each device once; to share a GPU, use Name=shard");
}

void check_files(struct findings *findings, const struct inventory *inventory, bool here)
{
    struct use *uses = NULL;
    size_t n_uses = 0;

    EACH (gres, inventory->gres.at, inventory->gres.n) {
        if (gres_is_shared(gres))
            continue;
        if (gres_is_slice(gres))
            check_slice(findings, gres);
        EACH (file, gres->files.at, gres->n_named) {
            check_not_common(findings, gres, *file);
            bool is_path = check_spelling(findings, gres, *file);
            const char *identity = here && is_path ? check_on_disk(findings, gres, *file) : *file;
            *PUSH(findings->pool, uses, n_uses) = (struct use){identity, *file, gres};
        }
    }
    if (n_uses)
        qsort(uses, n_uses, sizeof(*uses), compare_uses);
    for (size_t first = 0, i = 1; i < n_uses; i++) {
        if (streq(uses[first].identity, uses[i].identity))
            check_repeat(findings, &uses[first], &uses[i]);
        else
            first = i;
    }
}

void check_unlisted(struct findings *findings, const struct inventory *inventory,
                    const struct gres_list *found)
{
    struct strv unlisted = {0};

    EACH (gpu, found->at, found->n) {
        const char *own = gpu->files.at[gpu->n_named - 1];
        bool listed = false;
        EACH (gres, inventory->gres.at, inventory->gres.n)
            listed |= strv_has(&gres->files, own);
        if (!listed)
            strv_add(findings->pool, &unlisted, own);
    }
    if (!unlisted.n)
        return;
    finding_add(findings, SEVERITY_NOTE, "gpu-unlisted", NOWHERE,
                "the drivers list GPUs that are no GRES, and so open to everyone: %s",
                strv_join(findings->pool, &unlisted, " "));
    finding_fix(findings, "add them to gres.conf, unless they only drive a display");
}
