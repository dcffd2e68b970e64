/* Which requests have to wait for a driver. The outages have what concerns single GPUs. */
#pragma once

#include "launcher/state/ticket.h"
#include "launcher/state/view.h"

bool may_want_a_gpu(struct view *view, const struct request *request);

/* Why the request has to wait, or NULL. Sets `look_again` if nothing will announce the end. */
const char *driver_bar(struct view *view, const struct ticket *ticket, bool *look_again);

/* Why a request by GPU memory can be neither met nor refused yet, or NULL. */
const char *why_sizes_are_awaited(const struct view *view, const struct request *request);
