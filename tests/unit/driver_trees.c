#include "tests/unit/driver_trees.h"

#include <stdlib.h>

#include "launcher/inventory/kfd.h"
#include "launcher/inventory/nvidia.h"
#include "tests/unit/support.h"

const char *pci_device(const char *pci, const char *vendor, const char *cpus)
{
    const char *device = format("root/sys/devices/pci0000:00/0000:00:01.0/%s", pci);

    put_file(format("%s/vendor", device), format("%s\n", vendor));
    put_file(format("%s/device", device), "0x0bd5\n");
    put_file(format("%s/local_cpulist", device), format("%s\n", cpus));
    put_link(format("root/sys/bus/pci/devices/%s", pci), device);
    return device;
}

void drm_node(const char *device, const char *name)
{
    put_link(format("%s/drm/%s/device", device, name), device);
    put_link(format("root/sys/class/drm/%s", name), format("%s/drm/%s", device, name));
}

void drm_nodes(const char *device, int card)
{
    drm_node(device, format("card%d", card));
    drm_node(device, format("renderD%d", 128 + card));
}

const char *nvidia_gpu(const char *pci, int minor, const char *cpus, const char *more)
{
    put_file(format(NVIDIA "/gpus/%s/information", pci),
             format("Model: \t\t NVIDIA X9 80GB\nIRQ:   \t\t 99\n%sBus Location: \t %s\n"
                    "Device Minor: \t %d\n",
                    or_else(more, format("GPU UUID: \t GPU-proc%d\n", minor)), pci, minor));
    return pci_device(pci, "0x10de", cpus);
}

void mig_instance(int minor, int gi, int ci)
{
    const char *directory = format(NVIDIA "/capabilities/gpu%d/mig/gi%d", minor, gi);
    int capability = 3 + 135 * minor + 9 * gi;

    put_file(format("%s/access", directory),
             format("DeviceFileMinor: %d\nDeviceFileMode: 292\n", capability));
    put_file(format("%s/ci%d/access", directory, ci),
             format("DeviceFileMinor: %d\nDeviceFileMode: 292\n", capability + 1 + ci));
}

void kfd_node(int node, int minor, int location, int unique)
{
    put_file(format("root/sys/class/kfd/kfd/topology/nodes/%d/properties", node),
             format("cpu_cores_count 0\ngfx_target_version 90010\nlocation_id %d\ndomain 0\n"
                    "drm_render_minor %d\nunique_id %d\n",
                    location, minor, unique));
}

struct drivers ask_stand_in(const char *devices, struct drivers last)
{
    struct drivers drivers = {0};

    assert_int_equal(setenv("FAKE_GPU", absolute("gpu"), 1), 0);
    if (devices)
        put_file("gpu/devices", devices);
    else
        (void)unlink("gpu/devices");
    drivers_keep_identities(&last);
    nvidia_query(scratch,
                 &(struct nvidia_source){absolute("root"),
                                         access("no-nvml", F_OK) == 0
                                             ? absolute("missing.so")
                                             : format("%s/build/tools/" NVML_LIBRARY, repository),
                                         NULL},
                 &last, &drivers);
    amd_query(scratch, absolute("root"), &drivers);
    return drivers;
}
