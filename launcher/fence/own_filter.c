#include "launcher/fence/own_filter.h"

#include <fcntl.h>

#include "launcher/fence/device_program.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/limits.h"
#include "pam_gres/confine/verify.h"

#define FIRST_SYSTEMD_THAT_KEEPS_FILTERS 250
/* One link for each cgroup, under its inode number, which no later cgroup gets. */
#define PINS BPF_PINS "/pam_gres"
#define NO_SUCH_FILTER UINT32_MAX
#define TRIES 3

bool own_filter_is_needed(const struct node *node)
{
    return node->systemd_version && node->systemd_version < FIRST_SYSTEMD_THAT_KEEPS_FILTERS;
}

static int open_cgroup(struct pool *pool, const char *cgroup, const char **ret_pin)
{
    int directory =
        open(pool_printf(pool, CGROUP_ROOT "%s", cgroup), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status = {0};

    if (directory >= 0)
        (void)fstat(directory, &status);
    *ret_pin = pool_printf(pool, PINS "/%ju", (uintmax_t)status.st_ino);
    return directory;
}

static int load_filter(struct view *view, const struct strv *files, const struct strv *shut)
{
    struct device_program program = program_begin(view->pool);
    struct limits limits = {0};

    limits_allow(view->pool, &view->node, files, &limits);
    EACH_STRING (entry, limits.devices)
        if (!strv_has(shut, *entry))
            program_add_rule(&program, *entry, true);
    program_end(&program, false);
    return program_load(&program);
}

/*
 * Returns the filter's id, or -1 with errno. The filter `current` is known to allow these files.
 * A process that is killed here leaves the old filter or the new one, and never both.
 */
static int64_t hold(struct view *view, const char *cgroup, const struct strv *files,
                    const struct strv *shut, uint32_t current)
{
    const char *pin;
    AUTO_FD int directory = open_cgroup(view->pool, cgroup, &pin);
    if (directory < 0)
        return -1;
    AUTO_FD int link = link_open(pin);
    if (current && link_program_id(link) == current)
        return current;

    AUTO_FD int program = load_filter(view, files, shut);
    if (program < 0)
        return -1;
    if (link >= 0)
        return link_update(link, program) < 0 ? -1 : link_program_id(link);
    (void)mkdir(PINS, 0700);
    link = link_create(program, directory);
    return link < 0 || link_pin(link, pin) < 0 ? -1 : link_program_id(link);
}

static int fail_to_hold(struct error *error, const char *cgroup)
{
    return fail(error, EPERM,
                "the device filter did not take: cannot attach gresd's own to %s: %s; "
                "it needs CAP_BPF, and " BPF_PINS " mounted",
                cgroup, strerror(errno));
}

int own_filter_hold_fence(struct view *view, const struct holdings *old, struct fence *fence,
                          const struct screens *screens, struct error *error)
{
    if (!own_filter_is_needed(&view->node))
        return 0;

    /* A filter that is right stays, as a new id would fail the read-back of logins under way. */
    struct screens old_screens = screens_load(view, old->uid);
    bool same = old->fenced && screens_equal(&old_screens, screens) &&
                old->fence.device_stamp == fence->device_stamp &&
                old->fence.files.n == fence->files.n &&
                strv_within(&old->fence.files, &fence->files);
    const char *slice = cgroup_of_user(view->pool, old->uid, NULL);
    int64_t id = 0;

    /* systemd removes the cgroup whenever the slice stops. */
    for (int tries = 0; id <= 0 && tries < TRIES; tries++) {
        (void)directory_make(CGROUP_ROOT "/user.slice", error);
        (void)directory_make(pool_printf(view->pool, CGROUP_ROOT "%s", slice), error);
        id = hold(view, slice, &fence->files, &screens->shut, same ? old->fence.own_filter : 0);
    }
    fence->own_filter = id > 0 ? (uint32_t)id : NO_SUCH_FILTER;
    return id > 0 ? 0 : fail_to_hold(error, slice);
}

int own_filter_verify_fence(struct view *view, const struct holdings *holdings)
{
    struct fence fence = holdings->fence;
    struct screens screens = screens_load(view, holdings->uid);

    int r = own_filter_hold_fence(view, holdings, &fence, &screens, &view->error);
    if (r >= 0 && fence.own_filter != holdings->fence.own_filter) {
        fence.clean_stamp = 0; /* the slice has been without it */
        r = store_save_fence(&view->store, holdings->uid, &fence, &view->error);
    }
    return r < 0 ? r : verify_fence(view->pool, holdings->uid, &fence, &view->error);
}

int own_filter_hold_scope(struct view *view, const struct scope *scope, bool lift)
{
    if (!own_filter_is_needed(&view->node) || cgroup_within(scope->cgroup, "/user.slice"))
        return 0;
    if (lift)
        own_filter_lift(view, scope->cgroup);
    else if (hold(view, scope->cgroup, &scope->files, &(struct strv){0}, 0) < 0)
        return fail_to_hold(&view->error, scope->cgroup);
    return 0;
}

/* The pin goes first, so that no pin of a cgroup that is still there is ever without its filter. */
static void remove_filter(const char *pin, int link)
{
    if (unlink(pin) == 0)
        (void)link_detach(link);
}

void own_filter_lift(struct view *view, const char *cgroup)
{
    const char *pin;
    AUTO_FD int directory =
        own_filter_is_needed(&view->node) ? open_cgroup(view->pool, cgroup, &pin) : -1;
    AUTO_FD int link = directory < 0 ? -1 : link_open(pin);

    if (link >= 0)
        remove_filter(pin, link);
}

void own_filters_tidy(struct view *view)
{
    bool wanted = view_enforces(view) && own_filter_is_needed(&view->node);
    struct strv names = names_in(view->pool, PINS);

    EACH_STRING (name, names) {
        const char *pin = pool_printf(view->pool, PINS "/%s", *name);
        AUTO_FD int link = link_open(pin);
        if (!wanted || link_program_id(link) == 0)
            remove_filter(pin, link);
    }
}
