/* Accepts a run. It is committed first and queued second, so a failure leaves no trace. */
#pragma once

#include "launcher/leases/request.h"
#include "launcher/state/runs.h"

/*
 * Gives `run` the request's ticket, with its id. A token that is on record gets that run's id.
 * Nothing is accepted for a `submitter` that has exited, as it could not print the id.
 */
int run_submit(struct view *view, struct lease_request *request, struct process_id submitter,
               struct run *run);

/* For a submitter whose first call got no answer. `ret_id` is NULL if that call had no effect. */
int run_find_submitted(struct view *view, uid_t uid, int64_t token, const char **ret_id);
