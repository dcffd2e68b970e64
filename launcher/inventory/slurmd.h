/* `slurmd -G`: under AutoDetect=, the only account of which device has which index. */
#pragma once

#include "launcher/inventory/merge.h"

/* Indexes follow the order of the lines; the Index= that slurmd prints is not one. */
int slurmd_parse(struct pool *pool, const char *output, struct gres_list *ret, struct error *error);
