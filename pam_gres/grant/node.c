#include "pam_gres/grant/node.h"

/* clang-format off */
static const struct field node_fields[] = {
    FIELD("Name", struct node, name),
    CHOICE("Source", struct node, source, source_names),
    FIELD("SetUp", struct node, set_up),
    FIELD("Audit", struct node, audit),
    FIELD("Problem", struct node, problem),
    FIELD("Surveyed", struct node, has_inventory),
    FIELD("SlurmConfines", struct node, slurm_confines),
    FIELD("JobsLimitMemory", struct node, jobs_limit_memory),
    FIELD("StepSockets", struct node, step_sockets),
    FIELD("LoginsEnterAlone", struct node, logins_enter_alone),
    FIELD("PolicyStamp", struct node, policy_stamp),
    FIELD("UtcOffset", struct node, utc_offset),
    FIELD("SharedCpus", struct node, shared_cpus),
    FIELD("OpenDevices", struct node, open_devices),
    NODE_MORE_FIELDS
};
/* clang-format on */

const struct row_type node_row = RECORD_TYPE("Node", 1, struct node, node_fields);

const struct device *node_find_device(const struct node *node, const char *path)
{
    EACH (device, node->devices, node->n_devices)
        if (streq(device->path, path))
            return device;
    return NULL;
}

uint32_t node_hash_devices(uint32_t stamp, const struct node *node)
{
    EACH (device, node->devices, node->n_devices)
        stamp = hash_text(hash_text(stamp, device->path), or_else(device->number, ""));
    return stamp;
}

uint32_t node_device_stamp(const struct node *node)
{
    uint32_t stamp = 0;

    EACH_STRING (entry, node->open_devices)
        stamp = hash_text(stamp, *entry);
    return node_hash_devices(stamp, node);
}

int node_read(const struct record *record, struct node *ret, struct error *error)
{
    int r = record_get(record, &node_row, ret, error);
    if (r >= 0)
        r = record_list(record, &device_row, &ret->devices, &ret->n_devices, error);
    if (r < 0)
        return r;

    bool whole = ret->name != NULL;
    EACH (device, ret->devices, ret->n_devices)
        whole = whole && device->path;
    return whole ? 0 : fail(error, EINVAL, "%s: the record is damaged", record->path);
}
