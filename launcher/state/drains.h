/* The GRES that root has taken out of service. */
#pragma once

#include "launcher/state/lasting.h"

struct drains drains_load(const struct view *view);
/* Those of them whose GRES are no longer in the inventory. */
struct drains drains_left_over(const struct view *view);

/* Whether the drain is of this entry, which need not have the index that it had then. Pure. */
bool drain_is_of(const struct drain *drain, const struct gres_list *list, const struct gres *gres);
bool drain_is_left_over(const struct drain *drain, const struct gres_list *list);
/* Reads NAME:INDEX. */
int gres_address_parse(struct pool *pool, const char *text, const char **ret_name, int *ret_index,
                       struct error *error);
