#include "launcher/state/lasting.h"

#include <systemd/sd-id128.h>

static const struct field lasting_fields[] = {FIELD("LastId", struct lasting, last_id)};
static const struct field drain_fields[] = {
    FIELD("Name", struct drain, name),   FIELD("Index", struct drain, index),
    FIELD("Uuid", struct drain, uuid),   FIELD("Pci", struct drain, pci),
    FIELD("Files", struct drain, files), FIELD("Reason", struct drain, reason),
    FIELD("Since", struct drain, since),
};
static const struct field fence_fields[] = {FIELD("Uid", struct kept_fence, uid),
                                            FIELD("Since", struct kept_fence, since)};
static const struct field reservation_fields[] = {FIELD("Id", struct kept_reservation, id),
                                                  FIELD("Record", struct kept_reservation, record)};

static const struct row_type lasting_row = RECORD_TYPE("Export", 1, struct lasting, lasting_fields);
const struct row_type drain_row = ROW_TYPE("Drain", struct drain, drain_fields);
static const struct row_type kept_fence_row = ROW_TYPE("Kept", struct kept_fence, fence_fields);
static const struct row_type reservation_row =
    ROW_TYPE("Reservation", struct kept_reservation, reservation_fields);

const char *lasting_path(const struct view *view, const char *name)
{
    return pool_printf(view->pool, "%s/%s", view->lasting, name);
}

static int read_rows(const struct record *record, struct lasting *ret, struct error *error)
{
    int r = record_get(record, &lasting_row, ret, error);

    if (r >= 0)
        r = record_list(record, &drain_row, &ret->drains.at, &ret->drains.n, error);
    if (r >= 0)
        r = record_list(record, &kept_fence_row, &ret->fences, &ret->n_fences, error);
    if (r >= 0)
        r = record_list(record, &reservation_row, &ret->reservations, &ret->n_reservations, error);
    if (r < 0)
        return record->version > lasting_row.version ? -EPROTO : r;

    bool whole = true;
    EACH (drain, ret->drains.at, ret->drains.n)
        whole = whole && drain->name && drain->reason;
    EACH (kept, ret->reservations, ret->n_reservations)
        whole = whole && kept->id && kept->record;
    return whole ? 0 : fail(error, EINVAL, "%s: the record is damaged", record->path);
}

int lasting_load(const struct view *view, struct lasting *ret, struct error *error)
{
    const char *path = lasting_path(view, "export");
    struct lasting lasting = {0};
    struct strv names = {0};
    struct record record;

    int r = record_load(view->pool, path, &record, error);
    if (r == -ENOENT) {
        r = directory_list(view->pool, view->lasting, &names, error);
        r = r < 0 && r != -ENOENT ? r : 0;
        /* gresd may have written the first export in between. */
        if (r < 0 || !names.n) {
            *ret = lasting;
            return r;
        }
        r = record_load(view->pool, path, &record, error);
    }
    if (r >= 0)
        r = read_rows(&record, &lasting, error);
    *ret = r < 0 ? (struct lasting){0} : lasting;
    return r;
}

const char *lasting_format(struct pool *pool, const struct lasting *lasting)
{
    struct text body = {.pool = pool};

    row_write(&body, &lasting_row, lasting);
    rows_write(&body, &drain_row, lasting->drains.at, lasting->drains.n);
    rows_write(&body, &kept_fence_row, lasting->fences, lasting->n_fences);
    rows_write(&body, &reservation_row, lasting->reservations, lasting->n_reservations);
    return record_seal(&body);
}

int kept_reservation_read(struct pool *pool, const struct kept_reservation *kept, struct grant *ret,
                          struct error *error)
{
    struct record record;
    int r = record_parse(pool, kept->id, kept->record, &record, error);

    return r < 0 ? r : grant_read(&record, ret, error);
}

const char *boot_id(struct pool *pool)
{
    sd_id128_t boot = SD_ID128_NULL;

    (void)sd_id128_get_boot(&boot);
    return sd_id128_to_string(boot, pool_alloc(pool, SD_ID128_STRING_MAX, 1));
}
