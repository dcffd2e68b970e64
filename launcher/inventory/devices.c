#include "launcher/inventory/devices.h"

#include <sys/sysmacros.h>

#include "launcher/inventory/driver_files.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define NVIDIA_MAJOR 195
#define NVIDIA_CAPS "/dev/nvidia-caps"
#define NVIDIA_CHANNELS "/dev/nvidia-caps-imex-channels"
#define NVIDIA_PARAMETERS "/proc/driver/nvidia/params"

/* Majors of one kind, character or block. They all lie below IDSET_SIZE. */
struct majors {
    struct idset used, guarded;
};

static const char *const nvidia_shared[] = {"/dev/nvidiactl", "/dev/nvidia-modeset",
                                            "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"};

/* Who may profile is the admin's choice, made by the modes of these capabilities' files. */
static const char *const profiling[] = {"profiler-device", "profiler-context", "trace-device"};

struct strv inventory_files(struct pool *pool, const struct inventory *inventory)
{
    struct strv all = {0}, distinct = {0};

    EACH (gres, inventory->gres.at, inventory->gres.n)
        EACH_STRING (file, gres->files)
            strv_add(pool, &all, *file);
    EACH_STRING (file, inventory->unowned)
        strv_add(pool, &all, *file);
    strv_sort(&all);
    for (size_t i = 0; i < all.n; i++)
        if (i == 0 || !streq(all.at[i], all.at[i - 1]))
            strv_add(pool, &distinct, all.at[i]);
    return distinct;
}

static void add_if_device(struct pool *pool, const char *path, const struct stat *status,
                          struct device_nodes *nodes)
{
    if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode))
        *PUSH(pool, nodes->at, nodes->n) = (struct device_node){
            path, S_ISBLK(status->st_mode), major(status->st_rdev), minor(status->st_rdev)};
}

struct device_survey devices_survey(struct pool *pool, const struct strv *guarded)
{
    struct device_survey survey = {.majors = or_else(file_value(pool, "/proc/devices"), ""),
                                   .capabilities =
                                       file_value(pool, "/proc/driver/nvidia-caps/sys-minors")};
    struct strv directories = split(pool, "/dev", " ");
    struct stat status, top = {0};

    EACH_STRING (path, *guarded)
        if (stat(*path, &status) == 0)
            add_if_device(pool, *path, &status, &survey.nodes);
    (void)stat("/dev", &top);
    for (size_t i = 0; i < directories.n; i++) {
        struct strv names = names_in(pool, "%s", directories.at[i]);
        EACH_STRING (name, names) {
            const char *path = pool_printf(pool, "%s/%s", directories.at[i], *name);
            if (lstat(path, &status) < 0)
                continue;
            /* Other file systems, such as /dev/shm and /dev/pts, are the users' to fill. */
            if (S_ISDIR(status.st_mode) && status.st_dev == top.st_dev &&
                !(status.st_mode & S_IWOTH))
                strv_add(pool, &directories, path);
            add_if_device(pool, path, &status, &survey.nodes);
        }
    }
    return survey;
}

/* The character major that /proc/devices gives the driver, or -1. */
static int major_named(struct pool *pool, const char *majors, const char *name)
{
    struct strv lines = split(pool, majors, "\n");
    int64_t major;

    for (size_t i = 0; i < lines.n && !after_prefix(lines.at[i], "Block"); i++) {
        const char *cursor = lines.at[i] + strspn(lines.at[i], " ");
        if (scan_number(&cursor, &major) && major < IDSET_SIZE && *cursor &&
            streq(cursor + 1, name))
            return (int)major;
    }
    return -1;
}

/* The number that NVIDIA's driver gives one of its files, whether or not the file exists yet. */
static bool nvidia_device_number(struct pool *pool, const char *majors, const char *path,
                                 struct device_node *ret)
{
    int64_t minor = 0;
    int major = NVIDIA_MAJOR;

    if (streq(path, "/dev/nvidiactl") || streq(path, "/dev/nvidia-modeset")) {
        minor = ends_with(path, "ctl") ? 255 : 254;
    } else if (streq(path, "/dev/nvidia-uvm") || streq(path, "/dev/nvidia-uvm-tools")) {
        major = major_named(pool, majors, "nvidia-uvm");
        minor = ends_with(path, "tools");
    } else if (parse_number(after_prefix(path, NVIDIA_CAPS "/nvidia-cap"), 1 << 19, &minor)) {
        major = major_named(pool, majors, "nvidia-caps");
    } else if (parse_number(after_prefix(path, NVIDIA_CHANNELS "/channel"), 1 << 19, &minor)) {
        major = major_named(pool, majors, "nvidia-caps-imex-channels");
    } else if (!parse_number(after_prefix(path, "/dev/nvidia"), NVIDIA_LAST_GPU_MINOR, &minor)) {
        return false;
    }
    *ret = (struct device_node){.path = path, .major = (unsigned)major, .minor = (unsigned)minor};
    return major >= 0;
}

static const char *number_of(struct pool *pool, const struct device_node *node)
{
    return pool_printf(pool, "/dev/%s/%u:%u", node->block ? "block" : "char", node->major,
                       node->minor);
}

static bool locate(struct pool *pool, const struct device_survey *survey, const char *path,
                   struct device_node *ret)
{
    EACH (node, survey->nodes.at, survey->nodes.n) {
        if (streq(node->path, path)) {
            *ret = *node;
            return true;
        }
    }
    return nvidia_device_number(pool, survey->majors, path, ret);
}

static void note_majors_in_use(struct pool *pool, const struct device_survey *survey,
                               struct majors kinds[2])
{
    struct strv lines = split(pool, survey->majors, "\n");
    bool block = false;
    int64_t major;

    EACH_STRING (line, lines) {
        const char *cursor = *line + strspn(*line, " ");
        block |= after_prefix(cursor, "Block") != NULL;
        if (scan_number(&cursor, &major) && major < IDSET_SIZE)
            idset_add(&kinds[block].used, (int)major);
    }
    EACH (node, survey->nodes.at, survey->nodes.n)
        idset_add(&kinds[node->block].used, (int)node->major);
}

static void open_whole_majors(struct pool *pool, const struct majors *majors, const char *kind,
                              struct strv *open)
{
    struct idset whole = idset_without(&majors->used, &majors->guarded);

    if (idset_empty(&majors->guarded)) {
        strv_add(pool, open, pool_printf(pool, "%s-*", kind));
        return;
    }
    EACH_ID (major, &whole)
        strv_add(pool, open, pool_printf(pool, "%s-%d", kind, major));
}

/* On a major that has GRES, the other nodes are opened one by one. */
static void open_neighbours(struct pool *pool, const struct device_survey *survey,
                            const struct majors kinds[2], const struct strv *closed,
                            struct strv *open)
{
    struct device_nodes candidates = {0};
    struct device_node lazy;

    EACH (path, nvidia_shared, ARRAY_SIZE(nvidia_shared))
        if (nvidia_device_number(pool, survey->majors, *path, &lazy))
            *PUSH(pool, candidates.at, candidates.n) = lazy;
    EACH (name, profiling, ARRAY_SIZE(profiling)) {
        const char *minor = driver_field(pool, survey->capabilities, *name);
        if (minor &&
            nvidia_device_number(pool, survey->majors,
                                 pool_printf(pool, NVIDIA_CAPS "/nvidia-cap%s", minor), &lazy))
            *PUSH(pool, candidates.at, candidates.n) = lazy;
    }
    /* The other capabilities manage or watch MIG or the fabric, or open slices that are no GRES. */
    EACH (node, survey->nodes.at, survey->nodes.n)
        if (!after_prefix(node->path, NVIDIA_CAPS "/"))
            *PUSH(pool, candidates.at, candidates.n) = *node;

    EACH (node, candidates.at, candidates.n)
        if (idset_has(&kinds[node->block].guarded, (int)node->major) &&
            !strv_has(closed, number_of(pool, node)))
            strv_add_new(pool, open, number_of(pool, node));
}

void devices_compute(struct pool *pool, const struct device_survey *survey,
                     const struct strv *guarded, struct node *node)
{
    struct majors kinds[2] = {0};
    struct strv closed = {0}, open = {0};
    struct device_node found;

    node->devices = NULL;
    node->n_devices = 0;
    EACH_STRING (path, *guarded) {
        struct device *device = PUSH(pool, node->devices, node->n_devices);
        device->path = *path;
        if (!locate(pool, survey, *path, &found))
            continue;
        device->number = number_of(pool, &found);
        strv_add(pool, &closed, device->number);
        idset_add(&kinds[found.block].guarded, (int)found.major);
    }
    /* A slice that is made later must not be open to all before anyone has noticed it. */
    if (idset_has(&kinds[0].guarded, NVIDIA_MAJOR))
        idset_add(&kinds[0].guarded, major_named(pool, survey->majors, "nvidia-caps"));

    note_majors_in_use(pool, survey, kinds);
    open_whole_majors(pool, &kinds[0], "char", &open);
    open_whole_majors(pool, &kinds[1], "block", &open);
    open_neighbours(pool, survey, kinds, &closed, &open);
    node->open_devices = open;
}

bool device_is_missing(const char *path)
{
    struct stat status;

    return stat(path, &status) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

static unsigned parameter(struct pool *pool, const char *parameters, const char *key,
                          unsigned fallback)
{
    int64_t value;
    return parse_number(driver_field(pool, parameters, key), UINT32_MAX, &value) ? (unsigned)value
                                                                                 : fallback;
}

static void create_device(struct pool *pool, const char *majors, const char *parameters,
                          const char *path)
{
    bool capability = after_prefix(path, NVIDIA_CAPS "/");
    mode_t mode = capability ? 0444 : parameter(pool, parameters, "DeviceFileMode", 0666) & 0777;
    struct device_node node;
    struct error ignored;

    if (access(path, F_OK) == 0 || !nvidia_device_number(pool, majors, path, &node))
        return;
    if (after_prefix(path, NVIDIA_CAPS))
        (void)directory_make(capability ? NVIDIA_CAPS : NVIDIA_CHANNELS, &ignored);
    if (mknod(path, S_IFCHR, makedev(node.major, node.minor)) < 0 || chmod(path, mode) < 0 ||
        capability)
        return;
    if (chown(path, parameter(pool, parameters, "DeviceFileUID", 0),
              parameter(pool, parameters, "DeviceFileGID", 0)) < 0)
        (void)unlink(path); /* leave it to nvidia-modprobe */
}

void nvidia_create_devices(struct pool *pool, const struct strv *guarded)
{
    const char *parameters = file_value(pool, NVIDIA_PARAMETERS);

    if (!parameters || !parameter(pool, parameters, "ModifyDeviceFiles", 1))
        return;

    const char *majors = file_value(pool, "/proc/devices");
    EACH (path, nvidia_shared, ARRAY_SIZE(nvidia_shared))
        create_device(pool, majors, parameters, *path);
    EACH_STRING (path, *guarded)
        create_device(pool, majors, parameters, *path);
}

bool nvidia_lacks_uvm(struct pool *pool)
{
    return access(NVIDIA_PARAMETERS, F_OK) == 0 &&
           major_named(pool, file_value(pool, "/proc/devices"), "nvidia-uvm") < 0;
}
