/* A grant whose record does not read still has its devices: the fence says which. */
#pragma once

#include "launcher/broker/broker.h"

/*
 * Replaces each damaged record with one for what the fence holds beyond the readable grants, and
 * keeps the old one as damaged.ID. A job is then completed from its scheduler. Needs LOCK_USER.
 */
int salvage_grants(struct broker *broker, struct holdings *holdings);
