/* Which cores a lease gets, and which stay shared. Pure. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "pam_gres/policy/setting.h"

/* The cores that SharedCores= keeps out of leases; none by default. */
struct idset cores_kept(const struct inventory *inventory, const struct setting *shared_cores);

/* The cores that no GRES is bound to. */
struct idset cores_unbound(const struct inventory *inventory);

/* Where logins without a grant run: the kept cores, else all that nobody holds. Never none. */
struct idset cores_shared(const struct ledger *ledger, enum source source);

/* Those that can be leased and that nobody holds. */
struct idset cores_free(const struct ledger *ledger);

/* Adds cores to an allocation that has its GRES. False if the request has to wait for them. */
bool cores_pick(const struct ledger *ledger, const struct demand *demand,
                struct allocation *allocation);
