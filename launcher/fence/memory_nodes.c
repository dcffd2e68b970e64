#include "launcher/fence/memory_nodes.h"

#include "launcher/inventory/gpu_memory.h"
#include "launcher/records/systemd.h"
#include "pam_gres/confine/cgroup.h"

static bool read_nodes(const char *text, struct idset *ret)
{
    return text && idset_parse(text, ret, &(struct error){0}) >= 0;
}

static const char *nodes_in_force(struct view *view, uid_t uid)
{
    return file_value(view->pool, CGROUP_ROOT "%s/cpuset.mems",
                      cgroup_of_user(view->pool, uid, NULL));
}

int fence_memory_nodes(struct view *view, uid_t uid, const struct holdings *holdings)
{
    struct idset wanted, now;
    struct strv files = {0};

    if (!view->inventory.n_gpu_memory)
        return 0;
    if (!read_nodes(file_value(view->pool, "/sys/devices/system/node/possible"), &wanted))
        return fail(&view->error, EIO, "cannot read /sys/devices/system/node/possible");
    /* An ending grant keeps its node, or the kernel would move all of its pages into the RAM. */
    EACH (grant, holdings ? holdings->grants : NULL, holdings ? holdings->n_grants : 0)
        grant_add_files(view->pool, grant, &files);
    struct idset closed =
        holdings ? gpu_memory_closed(&view->inventory, &files) : (struct idset){0};
    wanted = idset_without(&wanted, &closed);
    if (read_nodes(nodes_in_force(view, uid), &now) && idset_equal(&now, &wanted))
        return 0;

    const char *slice = unit_slice_name(view->pool, uid);
    int r = systemd_allow_memory_nodes(view, slice, &wanted);
    /* A slice that is not running gets its limits when it starts. */
    if (r >= 0 && read_nodes(nodes_in_force(view, uid), &now) && !idset_equal(&now, &wanted))
        return fail(&view->error, ERANGE, "AllowedMemoryNodes=%s did not take on %s",
                    idset_format(view->pool, &wanted), slice);
    return r;
}
