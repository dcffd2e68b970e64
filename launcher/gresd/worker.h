/* gresd forks for all that can block, and gets one text back. */
#pragma once

#include <systemd/sd-event.h>

#include "launcher/state/view.h"

struct work {
    /* In the child. Returns the text, or NULL with the reason in view->error. */
    const char *(*run)(struct view *view, void *data);
    /* In gresd. `text` is the reason unless `succeeded`; it is freed after the call. */
    void (*done)(void *data, bool succeeded, const char *text);
    void *data;
    int keep_fd;      /* the one descriptor that the child inherits, or -1 */
    unsigned seconds; /* after which the child is killed */
    int (*open)(struct pool *pool, struct view *ret);
};

/* Unless this fails, `done` is called once, later, from the event loop. */
int worker_start(sd_event *event, const struct work *work);
