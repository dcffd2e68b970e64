/* The gateways: the files that CUDA and ROCm need beside a GPU's own, and drawing does not. */
#pragma once

#include "pam_gres/grant/node.h"

/* The entries of a device list that open them. */
struct strv gateway_entries(struct pool *pool);

/* Whether the process has one open or mapped. One that cannot be searched has. */
bool process_has_gateway(pid_t pid);
