#include "launcher/admin/hooked_gpus.h"

#include <sys/sysmacros.h>

#include "launcher/util/cgroup_tree.h"
#include "launcher/util/containers.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/program.h"
#include "pam_gres/base/file.h"

#define PATIENCE (30 * USEC_PER_SEC)
#define MOUNT_POINT 4 /* its place in a line of mountinfo */
#define USE_CDI \
    "run them with CDI, which systemd knows of: --device nvidia.com/gpu=all in place of --gpus " \
    "all; see docs/containers.md"

struct strv nvidia_mounts(struct pool *pool, const char *mountinfo)
{
    struct strv lines = split(pool, mountinfo, "\n"), paths = {0};

    EACH_STRING (line, lines) {
        struct strv words = split(pool, *line, " ");
        if (words.n > MOUNT_POINT && after_prefix(words.at[MOUNT_POINT], "/dev/nvidia"))
            strv_add_new(pool, &paths, words.at[MOUNT_POINT]);
    }
    return paths;
}

bool unit_allows_device(struct pool *pool, const char *properties, const char *path, dev_t device)
{
    const char *const *names =
        ARGV(path, pool_printf(pool, "/dev/char/%u:%u", major(device), minor(device)),
             pool_printf(pool, "char-%u", major(device)), "char-*");
    struct strv lines = split(pool, properties, "\n");
    bool filters = !strv_has(&lines, "DevicePolicy=auto");

    EACH_STRING (line, lines) {
        struct strv entry = split(pool, after_prefix(*line, "DeviceAllow="), " ");
        filters |= entry.n > 0;
        if (entry.n == 2 && word_index(names, entry.at[0]) >= 0 && strpbrk(entry.at[1], "rw"))
            return true;
    }
    return !filters;
}

static int systemctl(struct pool *pool, const char *const *argv, const char **ret)
{
    struct toolbox tools = {.deadline = monotonic_usec() + PATIENCE};
    struct error ignored;

    return program_output(pool, &tools, argv, ret, &ignored);
}

/* The settings that the container's unit lacks. */
static struct strv missing_settings(struct pool *pool, const char *cgroup)
{
    const char *mountinfo = NULL, *properties;
    struct strv settings = {0};
    struct pids pids = {0};
    struct stat status;

    /* A user's own manager sets no device filter. */
    if (!strstr(cgroup, "/user@"))
        (void)pids_in_cgroup(pool, cgroup, NULL, &pids);
    for (size_t i = 0; i < pids.n && !mountinfo; i++)
        mountinfo = file_value(pool, "/proc/%d/mountinfo", pids.at[i]);

    struct strv paths = nvidia_mounts(pool, mountinfo);
    if (!paths.n ||
        systemctl(pool, ARGV("systemctl", "show", "-pDevicePolicy,DeviceAllow", basename(cgroup)),
                  &properties) < 0)
        return settings;
    EACH_STRING (path, paths)
        if (stat(*path, &status) == 0 && S_ISCHR(status.st_mode) &&
            !unit_allows_device(pool, properties, *path, status.st_rdev))
            strv_add(pool, &settings, pool_printf(pool, "DeviceAllow=%s rw", *path));
    return settings;
}

/* This opens nothing more: the runtime's filter and the user's fence must allow a device too. */
static bool tell_systemd(struct pool *pool, const char *unit, const struct strv *settings)
{
    struct strv argv = split(pool, "systemctl set-property --runtime", " ");
    const char *output;

    strv_add(pool, &argv, unit);
    EACH_STRING (setting, *settings)
        strv_add(pool, &argv, *setting);
    *PUSH(pool, argv.at, argv.n) = NULL;
    return systemctl(pool, argv.at, &output) >= 0;
}

void hooked_gpus_keep(struct findings *findings, bool dry_run)
{
    struct pool *pool = findings->pool;
    struct containers containers = containers_running(pool);
    struct strv kept = {0}, lost = {0};
    bool named = false;

    EACH (container, containers.at, containers.n) {
        struct strv settings = missing_settings(pool, container->cgroup);
        if (!settings.n)
            continue;
        bool keeps = dry_run || tell_systemd(pool, basename(container->cgroup), &settings);
        if (!named)
            containers_name(pool, &containers, PATIENCE);
        named = true;
        strv_add(pool, keeps ? &kept : &lost, container->name);
    }
    if (kept.n) {
        finding_add(findings, SEVERITY_NOTE, "container-hook", NOWHERE,
                    "these containers got their GPUs from NVIDIA's legacy hook, so systemd %s told "
                    "to let them keep those through its reload: %s",
                    dry_run ? "would be" : "was", strv_join(pool, &kept, ", "));
        finding_fix(findings, "any other reload takes the GPUs from new ones, so " USE_CDI);
    }
    if (lost.n) {
        finding_add(findings, SEVERITY_WARNING, "container-hook", NOWHERE,
                    "these containers got their GPUs from NVIDIA's legacy hook, and cannot open "
                    "them after systemd's reload: %s",
                    strv_join(pool, &lost, ", "));
        finding_fix(findings, "restart them, or " USE_CDI);
    }
}
