#include "launcher/state/tallies.h"

static const struct field refusals_fields[] = {
    FIELD("Count", struct refusals, count),
    FIELD("Cursor", struct refusals, cursor),
};

static const struct field contact_fields[] = {
    FIELD("Answered", struct scheduler_contact, answered),
    FIELD("Failed", struct scheduler_contact, failed),
};

static const struct row_type refusals_row =
    RECORD_TYPE("Refusals", 1, struct refusals, refusals_fields);
static const struct row_type contact_row =
    RECORD_TYPE("Contact", 1, struct scheduler_contact, contact_fields);

struct refusals refusals_load(const struct view *view)
{
    struct refusals refusals;
    int r = row_load(view->pool, state_path(view, "refusals"), &refusals_row, &refusals,
                     &(struct error){0});

    return r < 0 ? (struct refusals){0} : refusals;
}

int refusals_save(struct view *view, const struct refusals *refusals)
{
    return row_save(view->pool, state_path(view, "refusals"), &refusals_row, refusals,
                    &view->error);
}

struct scheduler_contact scheduler_contact_load(const struct view *view)
{
    struct scheduler_contact contact;
    int r = row_load(view->pool, state_path(view, "contact"), &contact_row, &contact,
                     &(struct error){0});

    return r < 0 ? (struct scheduler_contact){0} : contact;
}

void scheduler_contact_note(const struct view *view, bool answered)
{
    struct scheduler_contact contact = scheduler_contact_load(view);

    *(answered ? &contact.answered : &contact.failed) = monotonic_usec();
    (void)row_save(view->pool, state_path(view, "contact"), &contact_row, &contact,
                   &(struct error){0});
}
