/* Picks GRES and cores for a request. Pure: the caller says what is in use. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "pam_gres/grant/protocol.h"

/* What is taken. Each array runs parallel to the inventory's GRES, or to its cores. */
struct ledger {
    const struct inventory *inventory;
    int64_t *used;
    bool *closed; /* not for this request: open in another user's process, or awaited */
    int *core_users;
    struct idset kept;          /* SharedCores=: never leased */
    struct idset cores_awaited; /* those that an earlier request waits for */
};

struct demand {
    struct wants wants;
    struct idset indexes; /* if any, the first item takes exactly these */
    int cpus;             /* 0: an even share of the GRES's bound cores */
    bool cpus_may_share;  /* never wait for cores */
    enum binding binding;
    struct wants quota; /* what the user may still take */
};

enum shortage { SHORT_OF_NOTHING, SHORT_OF_GRES, SHORT_OF_QUOTA, SHORT_OF_CORES };

struct allocation {
    int64_t *counts; /* parallel to the inventory's GRES */
    struct idset cores;
    bool unbound; /* some cores are not those that the GRES are bound to */
};

struct ledger ledger_new(struct pool *pool, const struct inventory *inventory);
void ledger_book(struct ledger *ledger, const struct grant *grant);
/* Keeps from later requests all that this one, which is short, could use. */
void ledger_await(struct ledger *ledger, const struct demand *demand, enum shortage shortage);

int demand_of_request(struct pool *pool, const struct request *request, struct demand *ret,
                      struct error *error);

/* A type matches exactly; or, if no GRES of the name has that very type, as a part of one. */
bool want_matches(const struct gres_list *list, const struct want *want, const struct gres *gres);

/* Whether the GRES can serve this item of the demand. */
bool demand_fits(const struct gres_list *list, const struct demand *demand, const struct want *want,
                 const struct gres *gres);

/* Takes `count` of the GRES off each limit of the quota that covers it. */
void quota_spend(const struct gres_list *list, struct wants *quota, const struct gres *gres,
                 int64_t count);

/* All or nothing. */
enum shortage allocate(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                       struct allocation *ret);

/* Fails, saying what the node has, if the demand could not be met even on an idle node. */
int demand_check(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                 struct error *error);

/* Puts the allocation's GRES and CPUs in the grant. */
void allocation_fill(struct pool *pool, const struct inventory *inventory,
                     const struct allocation *allocation, struct grant *grant);

/* Adds `count` of an inventory entry to the grant. */
void grant_take(struct pool *pool, struct grant *grant, const struct gres *gres, int64_t count);
