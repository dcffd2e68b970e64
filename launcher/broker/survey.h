/* Keeps the node record and the inventory true to the configuration and the hardware. */
#pragma once

#include "launcher/broker/broker.h"
#include "launcher/broker/census.h"
#include "launcher/sched/allocate.h"

/*
 * A configuration that does not read is no failure: it becomes node.problem, and the last good
 * inventory stays. With `force` the inventory is made again though its inputs look unchanged.
 */
int survey_node(struct broker *broker, bool force);

/* For a request that comes between an edit of the inventory's files and gresd's own survey. */
int survey_if_changed(struct broker *broker);

/* What the census holds, and the cores that SharedCores= keeps. */
struct ledger survey_ledger(struct broker *broker, const struct census *census);

/* Records the shared cores as they are after a booking or an end. Needs LOCK_NODE. */
int survey_shared_cores(struct broker *broker, const struct census *census);
