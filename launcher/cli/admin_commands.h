/* gres setup and gres hook: their help and options. gres hands both over to gres-admin. */
#pragma once

#include "launcher/cli/cli.h"

enum { OPTION_EXEMPT = OPTION_FIRST, OPTION_UNDO, OPTION_SCHEDULER, OPTION_OFFLINE, OPTION_DOCKER };
