#include "launcher/records/counter.h"

#include "launcher/state/lasting.h"

static const struct field counter_fields[] = {{"Last", FIELD_INT64, 0, NULL}};
static const struct row_type counter_row = RECORD_TYPE("Counter", 1, int64_t, counter_fields);

int64_t counter_load(const struct view *view)
{
    int64_t last;

    return row_load(view->pool, state_path(view, "counter"), &counter_row, &last,
                    &(struct error){0}) < 0
               ? 0
               : last;
}

int lease_next_ids(struct view *view, const struct all_records *records, int64_t count,
                   const char **ret)
{
    int64_t last = counter_load(view);
    struct lasting lasting = {0};

    int r = last ? 0 : lasting_load(view, &lasting, &view->error);
    if (r < 0)
        return r;
    last = max_of(last, lasting.last_id);
    EACH_GRANT (grant, records)
        last = max_of(last, lease_number(grant->id));
    *ret = lease_id(view->pool, last + 1);
    last += count;
    return row_save(view->pool, state_path(view, "counter"), &counter_row, &last, &view->error);
}
