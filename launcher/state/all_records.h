/* Everyone's grants and the queue, as the records have them. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/state/ticket.h"
#include "launcher/state/view.h"
#include "pam_gres/grant/store.h"

#define USER_LEASES_LIMIT 64

struct all_records {
    struct holdings *users;
    size_t n_users;
    struct ticket *tickets; /* only after tickets_load() */
    size_t n_tickets;
};

/* Walks every user's grants. `break` leaves only one user's. */
#define EACH_GRANT(grant, records) \
    EACH (grant##_owner, (records)->users, (records)->n_users) \
        EACH (grant, grant##_owner->grants, grant##_owner->n_grants)

/* The owner of one grant that stands for all the jobs that are hidden from a user. */
#define OTHER_USERS ((uid_t)-1)

/*
 * After a failure `ret` has the users whose records did read: enough to end, not to book. Where
 * jobs are private, a user gets only that user's own.
 */
int all_records_load(const struct store *store, struct all_records *ret, struct error *error);

/* The user's entry, which is added if there is none. That moves the other entries. */
struct holdings *all_records_of_user(struct pool *pool, struct all_records *records, uid_t uid);
struct grant *all_records_find(const struct all_records *records, const char *id);

/* What the grants hold, and the cores that SharedCores= keeps. */
struct ledger ledger_of_records(struct view *view, const struct all_records *records);
