#include "pam_gres/grant/gres.h"

#include <inttypes.h>

#include "pam_gres/base/quantity.h"

/* clang-format off */
static const struct field gres_fields[] = {
    FIELD("Name", struct gres, name),
    FIELD("Type", struct gres, type),
    FIELD("Index", struct gres, index),
    FIELD("Count", struct gres, count),
    FIELD("Capacity", struct gres, capacity),
    FIELD("Files", struct gres, files),
    FIELD("Cpus", struct gres, cpus),
    FIELD("Uuid", struct gres, uuid),
    FIELD("Env", struct gres, env),
    FIELD("Withheld", struct gres, withheld),
    FIELD("Memory", struct gres, memory),
    FIELD("Share", struct gres, share),
    FIELD("Capped", struct gres, capped),
    GRES_MORE_FIELDS
};
/* clang-format on */

const struct row_type gres_row = ROW_TYPE("Gres", struct gres, gres_fields);

static const struct field device_fields[] = {
    FIELD("Path", struct device, path),
    FIELD("Number", struct device, number),
    FIELD("Unlisted", struct device, unlisted),
};

const struct row_type device_row = ROW_TYPE("Device", struct device, device_fields);

bool gres_name_is_shared(const char *name)
{
    return strcaseeq(name, "shard") || strcaseeq(name, "mps");
}

bool gres_is_shared(const struct gres *gres)
{
    return gres->index != NO_INDEX && gres_name_is_shared(gres->name);
}

bool gres_is_gpu(const struct gres *gres)
{
    return gres_is_shared(gres) || (gres->index != NO_INDEX && strcaseeq(gres->name, "gpu"));
}

bool gres_is_slice(const struct gres *gres)
{
    EACH_STRING (file, gres->files)
        if (after_prefix(*file, "/dev/nvidia-caps/"))
            return true;
    return false;
}

void gres_part(const struct gres *gres, int64_t *held, int64_t *whole)
{
    bool by_memory = gres->share && !gres_is_shared(gres);

    *held = by_memory ? gres->share >> 20 : gres->count;
    *whole = max_of(by_memory ? gres->memory >> 20 : gres->capacity, max_of(*held, 1));
}

void gres_describe(struct text *text, const struct gres *gres)
{
    if (gres->index == NO_INDEX)
        text_add(text, "%" PRId64 " %s", gres->count, gres->name);
    else if (gres_is_shared(gres))
        text_add(text, "%" PRId64 " %s of gpu %d", gres->count, gres->name, gres->index);
    else if (gres->share)
        text_add(text, "%s of gpu %d", or_else(format_size(text->pool, gres->share), "?"),
                 gres->index);
    else
        text_add(text, "%s %d", gres->name, gres->index);
    if (gres->type)
        text_add(text, " (%s)", gres->type);
}
