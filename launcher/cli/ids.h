/* Ids, lists and ranges on the command line. These exit on bad usage. */
#pragma once

#include "launcher/cli/cli.h"

/* The id, range or comma list in a word, taking l3 for L3; NULL stays NULL. */
const char *id_argument(struct cli *cli, const char *word);

/* The arguments after the options as one comma list; NULL if there are none. */
const char *ids_of_arguments(struct cli *cli);
/* A list that is too long for a call has its consecutive ids joined into ranges. */
const char *ids_fitted(struct cli *cli, const char *list);

/* Replaces each range by the caller's leases in it, and waiting requests if asked for. */
struct strv ids_present(struct cli *cli, const char *list, bool with_waiting);

/* One id on each line. */
void ids_print(struct pool *pool, const char *list);
