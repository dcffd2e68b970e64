/* The rows of the grants that are over. */
#pragma once

#include "launcher/db/db.h"
#include "launcher/state/gpu_hours.h"
#include "launcher/state/runs.h"

/* A grant that the history has already is left as it is. */
void history_add(struct db *db, const struct history_entry *entry);
/* For the end itself, which knows more than the journal. */
void history_replace(struct db *db, const struct history_entry *entry);
void history_add_run(struct db *db, const struct run *run);

/* Whose grants a reader asks for. A uid's earlier owner is told from the present one by name. */
struct history_filter {
    bool has_uid;
    uid_t uid;
    const char *user;  /* or NULL */
    struct idset gpus; /* empty for any */
    bool failed;       /* only the submitted runs that went wrong */
};

bool history_filter_has(const struct history_filter *filter, uid_t uid, const char *user);

/* The command of the user's submitted run, shortened; or NULL. */
const char *submitted_command(struct db *db, const char *id, uid_t uid);

/* The grants that /run has: live, or in the outbox. Read them before the database. */
struct recent {
    struct history_entry *at;
    size_t n;
    int64_t now; /* one reading of the clock, by which the period was settled too */
};

/* Both fill in a result that has its period, from the database and from what is recent. */
int history_select(struct db *db, const struct recent *recent, const struct history_filter *filter,
                   struct history *history);
int history_sum(struct db *db, const struct recent *recent, const struct history_filter *filter,
                struct report *report);
