/* The end of a grant. Every step can be repeated, so whoever finds one half done finishes it. */
#pragma once

#include "launcher/broker/broker.h"

/* From here on no login gets the grant. Returns -ESTALE if it was ending already. */
int grant_mark_ending(struct broker *broker, struct grant *grant, const char *reason);

/*
 * Marks it, narrows the fence, ends what holds its files, and removes its record. Returns -EBUSY
 * if a holder outlives SIGKILL. After any failure the grant stays, ending, and keeps its GRES.
 */
int grant_end(struct broker *broker, const struct grant *grant, const char *reason);

/* Notes that a job is over, so that an older answer of the scheduler cannot bring it back. */
void job_bury(struct broker *broker, uid_t uid, const char *id);
/* Whether it was buried at or after this time, in seconds since the epoch. */
bool job_buried_since(struct broker *broker, uid_t uid, const char *id, int64_t time);
/* Removes the user's notes that no answer can still be older than. */
void jobs_forget_buried(struct broker *broker, uid_t uid);

/* What becomes of a scope when one of its grants ends. Pure. */
enum fate { FATE_UNTOUCHED, FATE_NARROWED, FATE_STOPPED };
enum fate scope_fate(const struct scope *scope, const char *id, bool user_has_another);

/* Leaves the scope its other live grants, or with none, only the fence. Pure. */
void scope_narrow(struct pool *pool, struct scope *scope, const char *id,
                  const struct holdings *holdings);
