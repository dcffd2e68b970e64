/*
 * NVIDIA's legacy hook mounts GPUs into a container and edits its device filter, and tells systemd
 * nothing. At a reload systemd adds a filter from its own list, and the container loses them.
 */
#pragma once

#include <sys/types.h>

#include "launcher/util/findings.h"
#include "pam_gres/base/text.h"

/* The NVIDIA files that a process's mountinfo has as mounts of their own. Pure. */
struct strv nvidia_mounts(struct pool *pool, const char *mountinfo);
/* Whether DevicePolicy= and DeviceAllow=, as systemctl shows them, let the device open. Pure. */
bool unit_allows_device(struct pool *pool, const char *properties, const char *path, dev_t device);

/* Call it before a reload. It names such containers, and puts their devices on systemd's list. */
void hooked_gpus_keep(struct findings *findings, bool dry_run);
