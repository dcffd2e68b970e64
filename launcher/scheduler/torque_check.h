/* Whether pbs_mom calls our hooks. */
#pragma once

#include "launcher/util/findings.h"

void check_torque_hooks(struct findings *findings, const char *mom_priv, enum severity unwired);
