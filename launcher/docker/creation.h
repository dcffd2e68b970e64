/* The request that creates a container, and the one change that the proxy makes to it. Pure. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define CREATION_LIMIT (4 << 20)

/* Whether Docker could take a POST to this URL for one. */
bool url_creates_container(const struct text *url);
/* The JSON of the body, with the slice as the container's parent. */
int creation_rewrite(const struct text *body, const char *slice, const char **ret,
                     struct error *error);
/* A whole response that Docker's clients show as an error, and after which the connection ends. */
const char *refusal_format(struct pool *pool, const char *status, const char *reason);
