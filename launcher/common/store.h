/* What only the programs do with the node's and the users' records. */
#pragma once

#include "pam_gres/grant/store.h"

/* Changes only with the files that are GRES. */
uint32_t node_guard_stamp(const struct node *node);
void node_write(struct text *body, const struct node *node);

/* Appends the user's scopes, skipping damaged records. */
int store_load_scopes(const struct store *store, uid_t uid, struct scopes *scopes,
                      struct error *error);
int store_save_grant(const struct store *store, const struct grant *grant, struct error *error);
int store_save_fence(const struct store *store, uid_t uid, const struct fence *fence,
                     struct error *error);
int store_save_choice(const struct store *store, uid_t uid, const char *id, struct error *error);
/* How many grants are not ending. */
size_t holdings_count_live(const struct holdings *holdings);

/* The union of the grants that are not ending; the shared cores too if asked for or needed. */
int fence_compute(struct pool *pool, const struct node *node, const struct holdings *holdings,
                  bool with_shared, struct fence *ret);
