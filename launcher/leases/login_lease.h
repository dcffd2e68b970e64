/* The lease of NoGrant=lease:, whose login can neither wait long nor ask again in another way. */
#pragma once

#include "launcher/leases/request.h"

/* As lease_request() for an immediate request. The lease may be shorter, or have no GRES. */
int lease_for_login(struct view *view, struct lease_request *request);
