/* The JSON of `gres status` as a web page that loads nothing. It shows no command. Pure. */
#pragma once

#include "launcher/show/json.h"

struct shown_node {
    json_t *status;             /* any field may be missing, or of another type */
    int64_t at;                 /* when it was true */
    const char *file, *problem; /* in place of a status that could not be read */
};

const char *status_html(struct pool *pool, const struct shown_node *nodes, size_t count,
                        int64_t now);
