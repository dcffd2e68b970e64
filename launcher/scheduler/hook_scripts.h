/* Whether a site's prolog or epilog reaches our hook. */
#pragma once

#include "launcher/util/findings.h"

#define HOOKS "/etc/gres/"

/*
 * Whether the script is the hook, a copy of it, or calls it, itself or through the scripts that it
 * names. One that the caller may not read is taken to.
 */
bool script_calls_hook(struct pool *pool, const char *path, const char *hook);

/* An error if the script cannot be run, or with `strict` if others can write it. */
void check_script_runs(struct findings *findings, const char *path, bool strict,
                       const char *outcome);
