/* Strays: processes that use a GRES without a grant. */
#pragma once

#include "launcher/allocate/allocate.h"
#include "launcher/holders/holders.h"
#include "launcher/state/all_records.h"

/*
 * Every stray, with the files that no grant of its user covers. Where `drivers` lists a GPU's
 * contexts, only a context counts as use. Elsewhere an open file counts, except in a monitor, and
 * clean fences are not searched. A desktop's drawing does not count, unless `drivers` is NULL.
 */
struct holders strays_find(struct view *view, const struct all_records *records,
                           const struct drivers *drivers);

/* Marks as closed the GRES that strays use, except for the strays of the user `own`. */
void ledger_close_strays(struct ledger *ledger, const struct holders *strays, uid_t own);

/* As holders_of_contexts(), but without the system's display servers and MPS servers. */
struct holders users_in_cgroup(struct pool *pool, struct view *view, const struct drivers *drivers,
                               const struct strv *files, const char *cgroup);

/* Whether the user's fence has kept strays out of the slice since it was last empty or searched. */
bool fence_is_clean(struct view *view, const struct holdings *holdings);

/* Searches a fenced slice that is not clean, and if it has no stray, records it as clean. */
void fence_prove_clean(struct view *view, uid_t uid);
