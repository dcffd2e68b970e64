#include "launcher/inventory/driver_files.h"

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/file.h"
#include "pam_gres/base/quantity.h"

const char *driver_field(struct pool *pool, const char *content, const char *key)
{
    struct strv lines = split(pool, content, "\n");

    EACH_STRING (line, lines) {
        const char *value = after_prefix(*line, key);
        if (value && *value && strchr(": ", *value))
            return value + 1 + strspn(value + 1, " \t");
    }
    return NULL;
}

struct strv nvidia_instances(struct pool *pool, const char *root, const char *gpu)
{
    struct strv outer = names_in(pool, NVIDIA_PROC "/capabilities/%s/mig", root, gpu),
                instances = {0};

    EACH_STRING (gi, outer) {
        struct strv inner = names_in(pool, NVIDIA_PROC "/capabilities/%s/mig/%s", root, gpu, *gi);
        EACH_STRING (ci, inner)
            if (after_prefix(*gi, "gi") && after_prefix(*ci, "ci"))
                strv_add(pool, &instances, pool_printf(pool, "%s/%s", *gi, *ci));
    }
    return instances;
}

const char *nvidia_capability(struct pool *pool, const char *root, unsigned gpu,
                              const char *instance)
{
    const char *access =
        file_value(pool, NVIDIA_PROC "/capabilities/gpu%u/mig/%s/access", root, gpu, instance);
    int64_t minor;

    if (!parse_number(driver_field(pool, access, "DeviceFileMinor"), INT32_MAX, &minor))
        return NULL;
    return pool_printf(pool, "/dev/nvidia-caps/nvidia-cap%d", (int)minor);
}
