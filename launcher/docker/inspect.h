/* The proxy's own connections to Docker. */
#pragma once

#include "pam_gres/base/pool.h"

/* A socket, or -1 with errno set. */
int daemon_connect(void);

/* The container's CgroupParent, or NULL if Docker does not tell. The name is as in a URL. */
const char *container_parent(struct pool *pool, const char *container);
