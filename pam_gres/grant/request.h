/* What a user asks for: the REQUEST of the command line. */
#pragma once

#include "pam_gres/grant/members.h"

struct request {
    const char *gres; /* a list for wants_parse(), or NULL */

    REQUEST_MORE_MEMBERS
};
