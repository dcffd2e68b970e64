/* The stand-in NVML's answers about a card's health, links and memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/driver.h"
#include "tests/gpu/nvml.h"

#define LINKS_OF_AN_A100 12

struct field_value {
    unsigned id, scope;
    long long timestamp, latency;
    int type, result;
    unsigned value, rest_of_the_union;
};

struct fabric_v2 {
    unsigned version;
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
    unsigned health;
};

struct pci_info {
    char legacy_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

/* A card that lacks the feature leaves the output as it was. */
static int tell(const struct device *device, const char *fact, unsigned *ret)
{
    long value = device_fact(device, fact);

    if (value < 0)
        return NOT_SUPPORTED;
    *ret = (unsigned)value;
    return SUCCESS;
}

/* The call succeeds though a field fails, and that field's value is then undefined. */
API(nvmlDeviceGetFieldValues(const struct device *device, int count, struct field_value *fields))
{
    for (struct field_value *field = fields; field < fields + count; field++) {
        field->type = 1;
        field->value = field->rest_of_the_union = 0xdead;
        field->result = field->id == 230 ? tell(device, "recovery", &field->value) : INVALID;
    }
    return SUCCESS;
}

API(nvmlDeviceGetRemappedRows(const struct device *device, unsigned *corrected,
                              unsigned *uncorrected, unsigned *pending, unsigned *failed))
{
    if (device->second) /* in MIG mode */
        return NOT_SUPPORTED;
    *pending = device_fact(device, "remap_pending") > 0;
    *failed = device_fact(device, "remap_failed") > 0;
    *corrected = 0;
    *uncorrected = *pending + *failed;
    return SUCCESS;
}

API(nvmlDeviceGetRetiredPagesPendingStatus(const struct device *device, unsigned *pending))
{
    return tell(device, "retiring", pending);
}

API(nvmlDeviceGetTotalEccErrors(const struct device *device, int type, int counter,
                                unsigned long long *count))
{
    unsigned uncorrected = 0;
    int r = tell(device, "ecc", &uncorrected);

    /* An old card has had corrected errors, and others before this boot. */
    *count = type == 1 && counter == 0 ? uncorrected : 999;
    return r;
}

API(nvmlDeviceGetGpuFabricInfoV(const struct device *device, struct fabric_v2 *info))
{
    unsigned state = 0, status = 0;

    if (info->version != (sizeof(*info) | 2U << 24))
        return VERSION_MISMATCH;
    (void)tell(device, "fabric", &state);
    (void)tell(device, "fabric_status", &status);
    *info = (struct fabric_v2){info->version, .status = (int)status, .state = (unsigned char)state};
    return SUCCESS;
}

API(nvmlDeviceGetPersistenceMode(const struct device *device, unsigned *mode))
{
    *mode = first_line(driver_path("persistent")) != NULL;
    return device_is(device, "gpu") ? SUCCESS : INVALID;
}

API(nvmlDeviceGetNumaNodeId(const struct device *device, unsigned *node))
{
    return tell(device, "numa", node);
}

static int bus_of(const struct device *device, unsigned link, unsigned *bus)
{
    const char *line = first_line(driver_path("link.%u.%u", device->first, link));

    *bus = line ? (unsigned)strtoul(line, NULL, 16) : 0;
    return link >= LINKS_OF_AN_A100 ? INVALID : line ? SUCCESS : NOT_SUPPORTED;
}

API(nvmlDeviceGetNvLinkState(const struct device *device, unsigned link, unsigned *active))
{
    int r = bus_of(device, link, active);

    *active = *active != 0;
    return r;
}

API(nvmlDeviceGetNvLinkRemotePciInfo_v2(const struct device *device, unsigned link,
                                        struct pci_info *peer))
{
    memset(peer, 0, sizeof(*peer));
    int r = bus_of(device, link, &peer->bus);

    (void)snprintf(peer->id, sizeof(peer->id), "00000000:%02X:00.0", peer->bus);
    return r;
}
