/* Another node's state, from a file that its `gres status --json` has written. */
#pragma once

#include "launcher/show/status_html.h"

/* The file may be a pipe, or - for the standard input. After a failure, `ret` shows the cause. */
int status_file_read(struct pool *pool, const char *path, struct shown_node *ret,
                     struct error *error);
