#include "launcher/state/drains.h"

#include "pam_gres/base/quantity.h"

int gres_address_parse(struct pool *pool, const char *text, const char **ret_name, int *ret_index,
                       struct error *error)
{
    const char *colon = strchr(text, ':');
    int64_t index;

    if (!colon || colon == text || !parse_number(colon + 1, IDSET_SIZE, &index))
        return fail(error, EINVAL, "'%.60s' is not NAME:INDEX, such as gpu:2", text);
    *ret_name = pool_strndup(pool, text, (size_t)(colon - text));
    *ret_index = (int)index;
    return 0;
}

struct drains drains_load(const struct view *view)
{
    struct lasting lasting;
    struct error error;

    if (lasting_load(view, &lasting, &error) < 0)
        lasting.drains.unknown = pool_strdup(view->pool, error.text);
    return lasting.drains;
}

bool drain_is_left_over(const struct drain *drain, const struct gres_list *list)
{
    EACH (gres, list->at, list->n)
        if (drain_is_of(drain, list, gres))
            return false;
    return true;
}

struct drains drains_left_over(const struct view *view)
{
    struct drains all = drains_load(view), left = {0};

    EACH (drain, all.at, all.n)
        if (drain_is_left_over(drain, &view->inventory.gres))
            *PUSH(view->pool, left.at, left.n) = *drain;
    return left;
}

bool drain_is_of(const struct drain *drain, const struct gres_list *list, const struct gres *gres)
{
    if (!streq(drain->name, gres->name))
        return false;
    if (!drain->files.n)
        return drain->index == gres->index;
    EACH (entry, list->at, drain->uuid ? list->n : 0)
        if (streq(entry->uuid, drain->uuid))
            return streq(gres->uuid, drain->uuid);
    /* A card in the same slot takes the drain over; files can be renumbered at a boot. */
    if (drain->pci && gres->pci && (!streq(drain->pci, gres->pci) || !gres_is_slice(gres)))
        return streq(drain->pci, gres->pci) && (after_prefix(gres->files.at[0], "/dev/nvidia") ||
                                                gres_is_used_through(gres, &drain->files));
    return gres_is_used_through(gres, &drain->files);
}
