/* The variables that a login or command gets from its grant. */
#pragma once

#include "pam_gres/grant/grant.h"

/* Its words are NAME=VALUE, each to be set unless the user has set that name. */
#define DEFAULTS_VARIABLE "GRES_GPU_DEFAULTS"

enum visible_devices { VISIBLE_AUTO, VISIBLE_INDEX, VISIBLE_UUID };

struct visibility {
    enum visible_devices style;
    bool in_bare_fence;        /* any later grant widens it, so counting from 0 would mislead */
    bool unfiltered;           /* audit mode: the drivers see every GPU */
    const struct grant *among; /* what the drivers see, if that is more than the grant; or NULL */
};

/* Appends NAME=VALUE for each variable to set, and NAME alone for each to remove. */
int grant_environment(struct pool *pool, const struct grant *grant, struct visibility visibility,
                      struct strv *variables);
