/* The requests that create, start and stop a container, and the change to a creation. Pure. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define CREATION_LIMIT (4 << 20)

enum deed { DEED_OTHER, DEED_CREATE, DEED_START, DEED_TERMINATE };

/* What Docker would take a POST to this URL for. The last two name a container, still encoded. */
enum deed url_deed(const struct text *url, const char **ret_container);
/* The JSON of the body, with the slice as the container's parent. */
int creation_rewrite(const struct text *body, const char *slice, const char **ret,
                     struct error *error);
/* A whole response that Docker's clients show as an error, and after which the connection ends. */
const char *refusal_format(struct pool *pool, const char *status, const char *reason);
