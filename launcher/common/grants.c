#include "launcher/common/grants.h"

#include <inttypes.h>

#include "launcher/common/rows.h"

bool grant_is_called(const struct grant *grant, const char *word)
{
    const char *rest = after_prefix(grant->id, word);

    /* After a dot comes the name of a PBS server, which may be left out. */
    return (rest && (!*rest || *rest == '.')) || streq(grant->name, word);
}

int64_t grant_now(const struct grant *grant)
{
    return (monotonic_usec() + (grant->epoch ? grant->epoch : clock_epoch())) / USEC_PER_SEC;
}

int64_t grant_deadline(const struct grant *grant, int64_t seconds)
{
    return min_of(seconds, INT64_MAX / USEC_PER_SEC / 2) * USEC_PER_SEC -
           (grant->epoch ? grant->epoch : clock_epoch());
}

void grant_write(struct text *body, const struct grant *grant)
{
    row_write(body, &grant_row, grant);
    rows_write(body, &gres_row, grant->gres, grant->n_gres);
    rows_write(body, &device_row, grant->former, grant->n_former);
}

int former_devices_read(const struct record *record, struct device **devices, size_t *count,
                        struct error *error)
{
    int r = record_list(record, &device_row, devices, count, error);

    EACH (device, *devices, *count)
        if (r >= 0 && (!device->path || !device->number))
            return fail(error, EINVAL, "%s: the record is damaged", record->path);
    return r;
}

bool gres_same(const struct gres *a, const struct gres *b)
{
    /* Files, not indexes: an edit of gres.conf can renumber a device that someone holds. */
    if (!strcaseeq(a->name, b->name) || a->n_named != b->n_named)
        return false;
    for (size_t i = 0; i < a->n_named; i++)
        if (i >= a->files.n || i >= b->files.n || !streq(a->files.at[i], b->files.at[i]))
            return false;
    return a->n_named || strcaseeq(a->type, b->type);
}

bool gres_is_whole_gpu(const struct gres *gres)
{
    return gres_is_gpu(gres) && !gres_is_shared(gres);
}

bool grant_shares_a_gpu(const struct grant *grant)
{
    EACH (gres, grant->gres, grant->n_gres)
        if (gres->share || gres_is_shared(gres))
            return true;
    return false;
}

double gres_fraction(const struct gres *held)
{
    int64_t part, whole;

    gres_part(held, &part, &whole);
    return (double)part / (double)whole;
}

bool request_names_gres(const struct request *request)
{
    return request->gres || !idset_empty(&request->indexes);
}

bool request_asks(const struct request *request)
{
    return request_names_gres(request) || request->cpus || request->memory;
}

const char *wants_format(struct pool *pool, const struct wants *wants)
{
    struct text text = {.pool = pool};

    EACH (want, wants->at, wants->n) {
        text_separate(&text, ",");
        text_add(&text, "%s%s%s%s:%" PRId64, want->name, want->type ? ":" : "",
                 or_else(want->type, ""), want->no_consume ? ":no_consume" : "", want->count);
    }
    return text_get(&text);
}
