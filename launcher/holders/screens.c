#include "launcher/holders/screens.h"

#include "launcher/holders/gateways.h"
#include "launcher/util/fatal_pool.h"

static const struct field screens_fields[] = {
    FIELD("Files", struct screens, files),
    FIELD("Shut", struct screens, shut),
    FIELD("Provisional", struct screens, provisional),
};

static const struct row_type screens_row =
    RECORD_TYPE("Screens", 1, struct screens, screens_fields);

/* The kernel answers from what it last saw, so no GPU is woken. */
static bool has_monitor(struct pool *pool, const char *root, const char *card)
{
    const char *directory = pool_printf(pool, "%s/sys/class/drm/%s", root, card);
    struct strv names = names_in(pool, "%s", directory);

    EACH_STRING (name, names)
        if (after_prefix(*name, card) &&
            streq(file_value(pool, "%s/%s/status", directory, *name), "connected"))
            return true;
    return false;
}

static bool drives_screen(struct pool *pool, const char *root, const struct gres *gpu)
{
    EACH_STRING (file, gpu->files)
        if (after_prefix(*file, "/dev/dri/card") && has_monitor(pool, root, basename(*file)))
            return true;
    /* NVIDIA's driver shows no connectors unless it sets modes in the kernel. */
    return gpu->pci &&
           streq(file_value(pool, "%s/sys/bus/pci/devices/%s/boot_vga", root, gpu->pci), "1");
}

struct strv screen_files(struct pool *pool, const char *root, const struct gres_list *list,
                         const struct setting *screen_gpus)
{
    struct idset named = {0};
    struct strv files = {0};

    if (screen_gpus->value == SCREENS_LIST)
        (void)idset_parse(screen_gpus->text, &named, &(struct error){0});
    EACH (gres, list->at, list->n)
        if (gres_is_whole_gpu(gres) && !gres_is_slice(gres) &&
            (screen_gpus->value == SCREENS_AUTO ? drives_screen(pool, root, gres)
                                                : idset_has(&named, gres->index)))
            strv_add_except(pool, &files, &gres->files, &(struct strv){0});
    return files;
}

static bool holds_a_gpu(const struct holdings *holdings)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        EACH (gres, grant->gres, grant->state == GRANT_ENDING ? 0 : grant->n_gres)
            if (gres_is_gpu(gres))
                return true;
    return false;
}

struct screens screens_for_desktop(struct view *view, const struct holdings *holdings,
                                   const struct screens *old)
{
    const struct setting *screen_gpus = &view->policy.everyone.of[SET_SCREENS];
    struct screens screens = {0};

    if (!view->policy_problem)
        screens.files = screen_files(view->pool, "", &view->inventory.gres, screen_gpus);
    /* A desktop cannot wait for a slow driver, and any of the GPUs may be its screen. */
    screens.provisional = inventory_is_blank(&view->inventory) && view->inventory.unowned.n &&
                          screen_gpus->value != SCREENS_NONE;
    if (screens.provisional)
        strv_add_except(view->pool, &screens.files, &view->inventory.unowned, &(struct strv){0});
    /* A monitor that sleeps can look unplugged. */
    if (view->policy_problem || (screen_gpus->value == SCREENS_AUTO && !old->provisional))
        strv_add_except(view->pool, &screens.files, &old->files, &(struct strv){0});
    if (screens.files.n && !holds_a_gpu(holdings))
        screens.shut = gateway_entries(view->pool);
    return screens;
}

bool screens_equal(const struct screens *a, const struct screens *b)
{
    return a->provisional == b->provisional && a->files.n == b->files.n &&
           strv_within(&a->files, &b->files) && a->shut.n == b->shut.n &&
           strv_within(&a->shut, &b->shut);
}

static const char *path_of(const struct view *view, uid_t uid)
{
    return store_user_path(&view->store, uid, "screens", "");
}

bool user_has_screens(const struct view *view, uid_t uid)
{
    return access(path_of(view, uid), F_OK) == 0;
}

struct screens screens_load(struct view *view, uid_t uid)
{
    struct screens screens;

    if (row_load(view->pool, path_of(view, uid), &screens_row, &screens, &(struct error){0}) < 0)
        return (struct screens){0};
    return screens;
}

int screens_save(struct view *view, uid_t uid, const struct screens *screens)
{
    if (screens->files.n)
        return store_save_row(&view->store, uid, "screens", "", &screens_row, screens,
                              &view->error);
    store_remove(&view->store, uid, "screens", "");
    return 0;
}
