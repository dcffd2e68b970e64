/* What keeps `gres setup` from locking anyone out. */
#pragma once

#include "launcher/broker/broker.h"
#include "launcher/setup/plan.h"

/* Fails if an exempt group or the module is missing, or if the caller could no longer log in. */
int setup_guard(struct broker *broker, const struct pam_wishes *wishes, enum source source,
                struct error *error);
