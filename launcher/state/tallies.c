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

static const struct row_type refusals_row =
    RECORD_TYPE("Refusals", 1, struct refusals, refusals_fields);
static const struct row_type count_row = ROW_TYPE("ByCause", struct refusal_count, count_fields);
static const struct row_type contact_row =
    RECORD_TYPE("Contact", 1, struct scheduler_contact, contact_fields);

struct refusals refusals_load(const struct view *view)
{
    struct refusals refusals;
    struct record record;
    struct error error;

    if (record_load(view->pool, state_path(view, "refusals"), &record, &error) < 0 ||
        record_get(&record, &refusals_row, &refusals, &error) < 0 ||
        record_list(&record, &count_row, &refusals.by_cause, &refusals.n_causes, &error) < 0)
        return (struct refusals){0};
    return refusals;
}

void refusals_add(struct pool *pool, struct refusals *refusals, const char *cause)
{
    refusals->count++;
    EACH (known, refusals->by_cause, refusals->n_causes) {
        if (streq(known->cause, cause)) {
            known->count++;
            return;
        }
    }
    if (cause)
        *PUSH(pool, refusals->by_cause, refusals->n_causes) =
            (struct refusal_count){pool_strdup(pool, cause), 1};
}

int refusals_save(struct view *view, const struct refusals *refusals)
{
    struct text body = {.pool = view->pool};

    row_write(&body, &refusals_row, refusals);
    rows_write(&body, &count_row, refusals->by_cause, refusals->n_causes);
    return record_save(state_path(view, "refusals"), &body, &view->error);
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
