/* Everyone's grants and the queue, as the records have them. Anyone may read them. */
#pragma once

#include "pam_gres/grant/protocol.h"
#include "pam_gres/grant/store.h"

/* A request that waits, in queue/ID. It keeps the limits that applied when it was made. */
struct ticket {
    const char *id; /* that its lease will have; the number is its rank */
    uid_t uid;
    const char *user;
    enum grant_kind kind;
    struct request request;
    struct process_id asker;
    int64_t token;
    int64_t since;     /* seconds since the epoch */
    const char *quota; /* MaxGRES=, or NULL */
    int64_t max_time, idle_time;

    int place;             /* 1 is the head of the queue */
    const char *waits_for; /* in words */
    const char *refusal;   /* if set, it has left the queue, and its asker is yet to hear why */
};

struct census {
    struct holdings *users;
    size_t n_users;
    struct ticket *tickets; /* oldest first */
    size_t n_tickets;
};

/* Walks every user's grants. `break` leaves only one user's. */
#define EACH_GRANT(grant, census) \
    EACH (grant##_owner, (census)->users, (census)->n_users) \
        EACH (grant, grant##_owner->grants, grant##_owner->n_grants)

int census_load(const struct store *store, struct census *ret, struct error *error);

/* The user's entry, which is added if there is none. That moves the other entries. */
struct holdings *census_user(struct pool *pool, struct census *census, uid_t uid);
struct grant *census_find(const struct census *census, const char *id);

const char *ticket_path(const struct store *store, const char *id);
int ticket_load(const struct store *store, const char *id, struct ticket *ret, struct error *error);
int ticket_save(const struct store *store, const struct ticket *ticket, struct error *error);

/* "gpu:tesla:1, 4 CPUs". */
const char *request_describe(struct pool *pool, const struct request *request);
