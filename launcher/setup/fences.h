/* Makes the fences follow the PAM files that `gres setup` has changed. Errors are the broker's. */
#pragma once

#include "launcher/broker/broker.h"

/* The broker is open. */
int setup_raise_fences(struct broker *broker);

/* It opens the broker, unless there can be no fence. */
int setup_lift_fences(struct pool *pool, struct broker *broker);
