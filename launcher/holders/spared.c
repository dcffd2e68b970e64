#include "launcher/holders/spared.h"

#define GENERATIONS 4
#define MOST_HOLDERS 64 /* on record; the search finds the others when these are gone */

static const struct field spared_fields[] = {
    FIELD("Released", struct spared, released),
    FIELD("Early", struct spared, early),
    FIELD("Searched", struct spared, searched),
    FIELD("Blind", struct spared, blind),
};

static const struct field holder_fields[] = {
    FIELD("Pid", struct holder, process.id.pid),
    FIELD("Started", struct holder, process.id.started),
    FIELD("Files", struct holder, files),
};

static const struct row_type spared_row = RECORD_TYPE("Spared", 1, struct spared, spared_fields);
static const struct row_type holder_row = ROW_TYPE("Holder", struct holder, holder_fields);

void sparing_add_released(struct pool *pool, struct sparing *sparing, const struct grant *grant)
{
    EACH (gres, grant->gres, grant->n_gres) {
        const struct driver_gpu *gpu = drivers_find(sparing->drivers, gres);
        if (!gpu || !gpu->lists || gres->withheld)
            continue;
        strv_add_except(pool, &sparing->released, &gres->files, &sparing->kept);
        /* AMD's driver does not list the users of Vulkan or OpenGL. */
        if (gpu->orphaned || after_prefix(gpu->file, "/dev/dri/"))
            strv_add_except(pool, &sparing->orphaned, &gres->files, &sparing->kept);
    }
}

struct strv files_behind_fault(struct pool *pool, const struct drivers *drivers,
                               const struct gres *list, size_t count)
{
    struct strv files = {0};

    EACH (gres, list, count)
        if (drivers_fault_for(drivers, gres))
            strv_add_except(pool, &files, &gres->files, &(struct strv){0});
    return files;
}

const struct holder *spared_earlier(const struct sparing *sparing, const struct holder *holder)
{
    EACH (earlier, sparing->earlier.at, sparing->earlier.n)
        if (earlier->process.id.pid == holder->process.id.pid &&
            earlier->process.id.started == holder->process.id.started)
            return earlier;
    return NULL;
}

static bool is_launcher_of_kept_work(const struct sparing *sparing, pid_t pid)
{
    EACH (context, sparing->drivers->contexts, sparing->drivers->n_contexts) {
        struct process process = {.parent = context->pid};
        if (!strv_has(&sparing->kept, context->file))
            continue;
        for (int generation = 1; generation < GENERATIONS && process_read(process.parent, &process);
             generation++)
            if (process.parent == pid)
                return true;
    }
    return false;
}

bool is_to_be_spared(const struct sparing *sparing, const struct holder *holder)
{
    struct process process = holder->process;

    if (!strv_within(&holder->files, &sparing->released))
        return false;
    for (int generation = 0; generation < GENERATIONS; generation++) {
        if (drivers_show_context(sparing->drivers, process.id.pid, &sparing->released))
            return false;
        if (drivers_show_context(sparing->drivers, process.id.pid, &sparing->kept))
            return true;
        if (!process_read(process.parent, &process))
            break;
    }
    const struct holder *earlier = spared_earlier(sparing, holder);
    if (earlier && strv_within(&holder->files, &earlier->files))
        return true;
    EACH_STRING (file, holder->files)
        if (strv_has(&sparing->orphaned, *file))
            return is_launcher_of_kept_work(sparing, holder->process.id.pid);
    return true;
}

static const char *path_of(const struct view *view, uid_t uid)
{
    return store_user_path(&view->store, uid, "spared", "");
}

bool user_has_spared(const struct view *view, uid_t uid)
{
    return access(path_of(view, uid), F_OK) == 0 || errno != ENOENT;
}

struct spared spared_load(struct view *view, uid_t uid)
{
    struct spared spared = {0};
    struct record record;
    struct error ignored;
    int r = record_load(view->pool, path_of(view, uid), &record, &ignored);

    if (r >= 0)
        r = record_get(&record, &spared_row, &spared, &ignored);
    if (r >= 0)
        r = record_list(&record, &holder_row, &spared.holders.at, &spared.holders.n, &ignored);
    if (r >= 0 || r == -ENOENT)
        return spared;

    spared = (struct spared){0};
    EACH (gres, view->inventory.gres.at, view->inventory.gres.n)
        if (gres_is_gpu(gres))
            strv_add_except(view->pool, &spared.early, &gres->files, &(struct strv){0});
    return spared;
}

int spared_save(struct view *view, uid_t uid, const struct spared *spared)
{
    struct text body = {.pool = view->pool};

    row_write(&body, &spared_row, spared);
    rows_write(&body, &holder_row, spared->holders.at,
               min_of((int64_t)spared->holders.n, MOST_HOLDERS));
    return store_save_user_record(&view->store, uid, "spared", "", &body, &view->error);
}

int spared_add(struct view *view, uid_t uid, const struct spared *more)
{
    struct spared spared = spared_load(view, uid);

    strv_add_except(view->pool, &spared.released, &more->released, &(struct strv){0});
    strv_add_except(view->pool, &spared.early, &more->early, &(struct strv){0});
    EACH (holder, more->holders.at, more->holders.n) {
        struct holder *entry = NULL;
        EACH (known, spared.holders.at, spared.holders.n)
            entry = known->process.id.pid == holder->process.id.pid ? known : entry;
        entry = entry ? entry : PUSH(view->pool, spared.holders.at, spared.holders.n);
        entry->process = holder->process;
        strv_add_except(view->pool, &entry->files, &holder->files, &(struct strv){0});
    }
    return spared_save(view, uid, &spared);
}
