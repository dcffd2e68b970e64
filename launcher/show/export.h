/* An inventory as lines for a scheduler's configuration. Pure. */
#pragma once

#include "launcher/inventory/inventory.h"

/* Maui's table of GRES has room for no more. */
#define MAUI_NAMES_LIMIT 3

/* gres.conf, with what slurm.conf needs in comments. */
struct strv export_gres_conf(struct pool *pool, const struct inventory *inventory);

/* The NODECFG line of maui.cfg, with gpu and the first of the other names. */
const char *export_maui(struct pool *pool, const struct inventory *inventory);
