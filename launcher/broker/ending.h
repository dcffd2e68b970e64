/* The end of a grant. Every step can be repeated, so whoever finds one half done finishes it. */
#pragma once

#include "launcher/broker/broker.h"

/* From here on no login gets the grant. Returns -ESTALE if it was ending already. */
int grant_mark_ending(struct broker *broker, struct grant *grant, const char *reason);
/* The same, but it fails if the record's end is no longer the one that the caller went by. */
int grant_mark_unless_extended(struct broker *broker, struct grant *grant, const char *reason);

/*
 * Marks it, narrows the fence, ends what holds its files, and removes its record. Returns -EBUSY
 * if a holder outlives SIGKILL. After any failure the grant stays, ending, and keeps its GRES.
 */
int grant_end(struct broker *broker, const struct grant *grant, const char *reason);

/* What becomes of a scope when one of its grants ends. Pure. */
enum fate { FATE_UNTOUCHED, FATE_NARROWED, FATE_STOPPED };
enum fate scope_fate(const struct scope *scope, const char *id, bool user_has_another);

/* Leaves the scope its other live grants, or with none, only the fence. Pure. */
void scope_narrow(struct pool *pool, struct scope *scope, const char *id,
                  const struct holdings *holdings);
