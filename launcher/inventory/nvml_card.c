#include "launcher/inventory/nvml_card.h"

#include <dlfcn.h>

#include "launcher/inventory/health.h"

#define RECOVERY_ACTION_FIELD 230
#define MOST_LINKS 36

enum { UNCORRECTED = 1, SINCE_THE_LOAD = 0 };

/* nvmlFieldValue_t */
struct field_value {
    unsigned id, scope;
    long long timestamp, latency;
    int type, result;
    union {
        unsigned number;
        unsigned long long widest;
    } value;
};

/* nvmlGpuFabricInfo_t, which the second version puts between two more numbers. */
struct fabric {
    unsigned char cluster[16];
    unsigned status, clique;
    unsigned char state;
};

struct fabric_v2 {
    unsigned version;
    struct fabric fabric;
    unsigned health;
};

/* nvmlPciInfo_t */
struct pci_info {
    char short_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char id[32];
};

/* Each is missing from some release of the library. */
struct api {
    int (*fields)(void *, int, struct field_value *);
    int (*remapped_rows)(void *, unsigned *, unsigned *, unsigned *pending, unsigned *failed);
    int (*retirement_pending)(void *, unsigned *);
    int (*ecc_errors)(void *, int type, int counter, unsigned long long *);
    int (*fabric_v2)(void *, struct fabric_v2 *);
    int (*fabric)(void *, struct fabric *);
    int (*persistence)(void *, unsigned *);
    int (*memory_node)(void *, unsigned *);
    int (*link_state)(void *, unsigned, unsigned *);
    int (*link_peer)(void *, unsigned, struct pci_info *);
};

struct card {
    void *library, *device;
    struct api api;
    struct health health;
};

static bool has_answered(struct card *card, int result)
{
    card->health.reset_required |= result == NVML_RESET_REQUIRED;
    return result == 0;
}

/* Whether the library has the function, and it has answered. */
#define ASK(card, member, symbol, ...) \
    ((*(void **)&(card)->api.member = dlsym((card)->library, "nvmlDeviceGet" symbol)) && \
     has_answered(card, (card)->api.member((card)->device, __VA_ARGS__)))

static void ask_health(struct card *card)
{
    struct health *health = &card->health;
    struct field_value action = {.id = RECOVERY_ACTION_FIELD};
    struct fabric_v2 info = {.version = sizeof(info) | 2U << 24};
    unsigned rows[2], pending = 0, failed = 0;
    unsigned long long errors = 0;

    if (ASK(card, fields, "FieldValues", 1, &action) && has_answered(card, action.result))
        health->recovery_action = action.value.number;
    if (ASK(card, remapped_rows, "RemappedRows", &rows[0], &rows[1], &pending, &failed)) {
        health->remap_pending = pending;
        health->remap_failed = failed;
    }
    if (ASK(card, retirement_pending, "RetiredPagesPendingStatus", &pending))
        health->retirement_pending = pending;
    if (ASK(card, ecc_errors, "TotalEccErrors", UNCORRECTED, SINCE_THE_LOAD, &errors))
        health->ecc_errors = errors;
    if (ASK(card, fabric_v2, "GpuFabricInfoV", &info) ||
        ASK(card, fabric, "GpuFabricInfo", &info.fabric)) {
        health->fabric_state = info.fabric.state;
        health->fabric_status = info.fabric.status;
    }
}

/* The peer of a link may be a switch, which is no GPU of the inventory. */
static struct strv ask_peers(struct pool *pool, struct card *card)
{
    struct strv peers = {0};
    struct pci_info peer = {0};
    unsigned active = 0;

    for (unsigned link = 0; link < MOST_LINKS; link++)
        if (ASK(card, link_state, "NvLinkState", link, &active) && active &&
            ASK(card, link_peer, "NvLinkRemotePciInfo_v2", link, &peer))
            strv_add(pool, &peers,
                     pool_printf(pool, "%04x:%02x:%02x.0", peer.domain, peer.bus, peer.device));
    return peers;
}

void nvml_describe_card(struct pool *pool, void *library, void *device, bool reset_required,
                        struct driver_gpu *gpu)
{
    struct card card = {library, device, .health.reset_required = reset_required};
    unsigned number = 0;

    ask_health(&card);
    gpu->peers = ask_peers(pool, &card);
    gpu->stays_awake = ASK(&card, persistence, "PersistenceMode", &number) && number;
    if (ASK(&card, memory_node, "NumaNodeId", &number) && number < IDSET_SIZE)
        gpu->memory_node = (int)number;
    health_judge(pool, &card.health, gpu);
}
