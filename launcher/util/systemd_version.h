/* Which systemd runs the node. */
#pragma once

#include "pam_gres/base/error.h"

#define OLDEST_SYSTEMD 247

int systemd_version(int *ret, struct error *error);
