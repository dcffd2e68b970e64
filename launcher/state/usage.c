#include "launcher/state/usage.h"

#include "launcher/common/grants.h"
#include "launcher/common/rows.h"
#include "launcher/inventory/driver_files.h"

static const struct field driver_fields[] = {FIELD("Silence", struct usage, silence)};

static const struct field load_fields[] = {
    FIELD("Index", struct load, index),
    FIELD("Percent", struct load, percent),
    FIELD("MemoryUsed", struct load, memory_used),
    FIELD("MemoryTotal", struct load, memory_total),
    FIELD("Lists", struct load, lists),
};

static const struct field process_fields[] = {
    FIELD("Pid", struct gres_process, pid),
    FIELD("Uid", struct gres_process, uid),
    FIELD("User", struct gres_process, user),
    FIELD("Command", struct gres_process, command),
    FIELD("Files", struct gres_process, files),
    FIELD("Index", struct gres_process, index),
    FIELD("Memory", struct gres_process, memory),
    FIELD("Container", struct gres_process, container),
};

static const struct field share_fields[] = {
    FIELD("Id", struct share_use, id),
    FIELD("Index", struct share_use, index),
    FIELD("Used", struct share_use, used),
    CHOICE("Keeping", struct share_use, keeping, KEEPING_NAMES),
};

static const struct row_type share_row = ROW_TYPE("Share", struct share_use, share_fields);
static const struct row_type driver_row = ROW_TYPE("Driver", struct usage, driver_fields);
static const struct row_type load_row = ROW_TYPE("Load", struct load, load_fields);
static const struct row_type user_row = ROW_TYPE("User", struct gres_process, process_fields);
static const struct row_type stray_row = ROW_TYPE("Stray", struct gres_process, process_fields);
static const struct row_type spared_row = ROW_TYPE("Spared", struct gres_process, process_fields);
static const struct row_type container_row =
    ROW_TYPE("Container", struct gres_process, process_fields);

void usage_add_loads(struct pool *pool, const struct gres_list *list, const struct drivers *drivers,
                     struct usage *usage)
{
    EACH (gres, list->at, list->n) {
        const struct driver_gpu *gpu = drivers_find(drivers, gres);
        if (gpu && gres_is_whole_gpu(gres))
            *PUSH(pool, usage->loads, usage->n_loads) = (struct load){
                gres->index, gpu->load, gpu->memory_used, gpu->memory_total, gpu->lists};
    }
}

void usage_write(struct text *body, const struct usage *usage)
{
    rows_write(body, &driver_row, usage, usage->silence ? 1 : 0);
    rows_write(body, &load_row, usage->loads, usage->n_loads);
    rows_write(body, &share_row, usage->shares, usage->n_shares);
    rows_write(body, &user_row, usage->users.at, usage->users.n);
    rows_write(body, &stray_row, usage->strays.at, usage->strays.n);
    rows_write(body, &spared_row, usage->spared.at, usage->spared.n);
    rows_write(body, &container_row, usage->containers.at, usage->containers.n);
}

int usage_read(const struct record *record, struct usage *ret, struct error *error)
{
    if (record_get(record, &driver_row, ret, error) < 0)
        *ret = (struct usage){0};

    int r = record_list(record, &load_row, &ret->loads, &ret->n_loads, error);
    if (r >= 0)
        r = record_list(record, &share_row, &ret->shares, &ret->n_shares, error);
    if (r >= 0)
        r = record_list(record, &user_row, &ret->users.at, &ret->users.n, error);
    if (r >= 0)
        r = record_list(record, &stray_row, &ret->strays.at, &ret->strays.n, error);
    if (r >= 0)
        r = record_list(record, &container_row, &ret->containers.at, &ret->containers.n, error);
    return r < 0 ? r : record_list(record, &spared_row, &ret->spared.at, &ret->spared.n, error);
}
