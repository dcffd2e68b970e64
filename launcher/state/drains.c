#include "launcher/state/drains.h"

#include <fcntl.h>

#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static const struct field drain_fields[] = {
    FIELD("Name", struct drain, name),   FIELD("Index", struct drain, index),
    FIELD("Uuid", struct drain, uuid),   FIELD("Pci", struct drain, pci),
    FIELD("Files", struct drain, files), FIELD("Reason", struct drain, reason),
    FIELD("Since", struct drain, since),
};

static const struct row_type drain_row = RECORD_TYPE("Drain", 1, struct drain, drain_fields);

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
    struct pool *pool = view->pool;
    struct strv names = names_in(pool, "%s", lasting_path(view, "drains"));
    struct drains drains = {0};
    struct error damage, ignored;

    EACH_STRING (name, names) {
        const char *path = lasting_path(view, "drains/%s", *name);
        struct drain drain;
        int r = row_load(pool, path, &drain_row, &drain, &damage);
        if (r >= 0 && (!drain.name || !drain.reason))
            r = fail(&damage, EINVAL, "%s: the record is damaged", path);
        if (r < 0)
            drain = (struct drain){.reason = pool_strdup(pool, damage.text)};
        if (r == -ENOENT ||
            (r < 0 && gres_address_parse(pool, pool_strndup(pool, *name, strcspn(*name, "+")),
                                         &drain.name, &drain.index, &ignored) < 0))
            continue;
        drain.path = path;
        *PUSH(pool, drains.at, drains.n) = drain;
    }
    return drains;
}

struct drains drains_left_over(const struct view *view)
{
    const struct gres_list *list = &view->inventory.gres;
    struct drains all = drains_load(view), left = {0};

    EACH (drain, all.at, all.n) {
        bool found = false;
        EACH (gres, list->at, list->n)
            found = found || drain_is_of(drain, list, gres);
        if (!found)
            *PUSH(view->pool, left.at, left.n) = *drain;
    }
    return left;
}

int drain_save(struct view *view, const struct gres *gres, const char *reason)
{
    struct drain drain = {NULL,      gres->name,  gres->index, gres->uuid,
                          gres->pci, gres->files, reason,      time(NULL)};
    struct drains drains = drains_load(view);
    const char *path = lasting_path(view, "drains/%s:%d", gres->name, gres->index);

    /* The name can be taken by a GRES that had this index earlier. */
    while (access(path, F_OK) == 0)
        path = pool_printf(view->pool, "%s+", path);
    EACH (old, drains.at, drains.n) {
        if (!drain_is_of(old, &view->inventory.gres, gres))
            continue;
        path = old->path;
        drain.since = old->since ? old->since : drain.since;
    }

    struct text body = {.pool = view->pool};
    row_write(&body, &drain_row, &drain);
    return lasting_save(view, path, &body, 0755);
}

int drain_remove(struct view *view, const struct drain *drain)
{
    return lasting_remove(view, drain->path);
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
