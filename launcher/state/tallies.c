#include "launcher/state/tallies.h"

static const struct field refusals_fields[] = {
    FIELD("Count", struct refusals, count),
    FIELD("Cursor", struct refusals, cursor),
};

static const struct field count_fields[] = {
    FIELD("Cause", struct refusal_count, cause),
    FIELD("Count", struct refusal_count, count),
};

static const struct field contact_fields[] = {
    FIELD("Answered", struct scheduler_contact, answered),
    FIELD("Failed", struct scheduler_contact, failed),
};

const struct row_type refusals_row = RECORD_TYPE("Refusals", 1, struct refusals, refusals_fields);
const struct row_type refusal_count_row = ROW_TYPE("ByCause", struct refusal_count, count_fields);
const struct row_type contact_row =
    RECORD_TYPE("Contact", 1, struct scheduler_contact, contact_fields);

struct refusals refusals_load(const struct view *view)
{
    struct refusals refusals;
    struct record record;
    struct error error;

    if (record_load(view->pool, state_path(view, "refusals"), &record, &error) < 0 ||
        record_get(&record, &refusals_row, &refusals, &error) < 0 ||
        record_list(&record, &refusal_count_row, &refusals.by_cause, &refusals.n_causes, &error) <
            0)
        return (struct refusals){0};
    return refusals;
}

struct scheduler_contact scheduler_contact_load(const struct view *view)
{
    struct scheduler_contact contact;
    int r = row_load(view->pool, state_path(view, "contact"), &contact_row, &contact,
                     &(struct error){0});

    return r < 0 ? (struct scheduler_contact){0} : contact;
}
