/* A change to a whole file, which can be shown before it is made. For a fatal pool. */
#pragma once

#include "pam_gres/base/file.h"

struct edit {
    const char *path;
    const char *before, *after; /* NULL: there is no such file */
};

struct edits {
    struct edit *at;
    size_t n;
};

/* Starts an edit that changes nothing, from the file as it is. */
int edit_start(struct pool *pool, const char *path, struct edit *ret, struct error *error);
/* Appends the edit unless it changes nothing. */
void edits_add(struct pool *pool, struct edits *edits, struct edit edit);
/* The lines that go and come, marked with - and +. */
const char *edit_difference(struct pool *pool, const struct edit *edit);
/* Replaces the file in one step, keeping its mode and any link to it. */
int edit_apply(struct pool *pool, const struct edit *edit, struct error *error);
