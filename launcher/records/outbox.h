/*
 * The ends of grants that the database has yet to take in. An end writes here, under /run, so that
 * it never waits for the disk.
 */
#pragma once

#include "launcher/state/view.h"

struct ended {
    struct grant grant;
    int64_t at;          /* seconds since the epoch */
    const char *command; /* of a gres run, or NULL */
    const char *path;
};

struct outbox {
    struct ended *at;
    size_t n;
};

/* Whether /run has only the room left that is kept for logins. */
bool run_directory_is_short(const struct view *view);

/* It may be repeated. The lease's command moves along. */
int outbox_put(struct view *view, const struct grant *grant, int64_t at);

/* Read the live grants first: an end comes here before its grant's record goes. */
int outbox_load(struct view *view, struct outbox *ret);
bool outbox_is_empty(const struct view *view);
/* Whether the outbox has the end of this very grant. */
bool outbox_has(const struct outbox *outbox, const struct grant *grant);

/* Once the database has them. */
void outbox_remove(const struct outbox *outbox);
