#include "launcher/records/write_tallies.h"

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
    rows_write(&body, &refusal_count_row, refusals->by_cause, refusals->n_causes);
    return record_save(state_path(view, "refusals"), &body, &view->error);
}

void scheduler_contact_note(const struct view *view, bool answered)
{
    struct scheduler_contact contact = scheduler_contact_load(view);

    *(answered ? &contact.answered : &contact.failed) = monotonic_usec();
    (void)row_save(view->pool, state_path(view, "contact"), &contact_row, &contact,
                   &(struct error){0});
}
