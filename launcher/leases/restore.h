/* Brings the export's reservations back after a boot. */
#pragma once

#include "launcher/state/view.h"

/* It comes before any grant, and does nothing the second time. */
int leases_restore(struct view *view);
