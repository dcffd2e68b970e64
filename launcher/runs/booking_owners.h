/* The bookings of an account that is deleted go, as its waiting runs do. */
#pragma once

#include "launcher/state/view.h"

/* It asks the name service, so hold no lock. */
int bookings_check_owners(struct view *view);
