/* One user's grants and scopes, as root reads and changes their records. */
#pragma once

#include "launcher/broker/broker.h"

/*
 * Takes LOCK_USER and reads the grant again, to change it. Returns the lock, or -ESTALE if the
 * grant has ended or is ending.
 */
int grant_lock(struct broker *broker, struct grant *grant);

/* Writes a new grant's record and its journal entry. */
int grant_publish(struct broker *broker, const struct grant *grant);

/* The user's recorded scopes that have a process in them. */
struct scopes scopes_alive(struct broker *broker, uid_t uid);
/* The same, and removes the records of the others. Needs LOCK_USER. */
struct scopes scopes_forget_dead(struct broker *broker, uid_t uid);

bool slice_is_active(struct broker *broker, uid_t uid);
