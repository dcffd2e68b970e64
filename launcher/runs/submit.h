/* Accepts runs. They are committed first and queued second, so a failure leaves no trace. */
#pragma once

#include "launcher/db/run_lists.h"
#include "launcher/leases/request.h"

/* One call's runs, which are accepted together or not at all. */
struct intake {
    struct db db;
    struct run_owner owner;
    struct lease_request draft; /* its ticket has what the policy says of the user */
    struct ticket *batches;     /* the first ticket of each */
    size_t n_batches;
    struct id_ranges ids;
};

void intake_close(struct intake *intake);
#define AUTO_INTAKE(name) CLEANUP(intake_close) struct intake name = {.db.lock = -1}

/* `ret_ids` is NULL, unless an earlier call with the draft's token has made these runs. */
int intake_begin(struct view *view, const struct lease_request *draft, struct intake *intake,
                 const char **ret_ids);

/*
 * Adds a run like the model for each task, or one if there are none. Of the model's ticket it
 * takes what the user has asked for. A refusal changes nothing, unless it sticks to the database.
 */
int intake_add(struct intake *intake, const struct run *model, struct tasks tasks);

/* Nothing is accepted for a `submitter` that has exited, as it could not print the ids. */
int intake_commit(struct intake *intake, struct process_id submitter, const char **ret_ids);

/* All three steps, for one batch. */
int runs_submit(struct view *view, struct lease_request *draft, struct process_id submitter,
                const struct run *model, struct tasks tasks, const char **ret_ids);

/* For a submitter whose first call got no answer. `ret_ids` is NULL if that call had no effect. */
int runs_find_submitted(struct view *view, uid_t uid, int64_t token, const char **ret_ids);
