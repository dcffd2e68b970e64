/* Finds the runs that --after and --after-any make a new batch wait for. */
#pragma once

#include "launcher/db/need_rows.h"
#include "launcher/db/run_lists.h"

struct chain {
    struct need *at;
    size_t n;
};

/*
 * Fails if a run is not the owner's, or has to succeed and has not. A retry gives the batch of
 * its original as `old_batch`: only earlier runs count, and each gives way to its latest retry. It
 * brings the ticket's lists up to date.
 */
int chain_resolve(struct db *db, const struct run_owner *owner, int64_t old_batch,
                  struct ticket *ticket, struct chain *ret);

void chain_add(struct db *db, const struct chain *chain, struct id_range batch);
