/* The edits that `gres setup` makes, all worked out before any is made. For a fatal pool. */
#pragma once

#include "launcher/broker/pam_files.h"

struct edit {
    const char *path;
    const char *before, *after; /* NULL: there is no such file */
};

struct edits {
    struct edit *at;
    size_t n;
};

struct pam_wishes {
    const struct pam_directories *in;
    struct strv exempt_groups;
    int64_t first_ordinary_uid;
    bool audit;
};

/* Starts an edit that changes nothing, from the file as it is. */
int edit_start(struct pool *pool, const char *path, struct edit *ret, struct error *error);
/* Appends the edit unless it changes nothing. */
void edits_add(struct pool *pool, struct edits *edits, struct edit edit);
/* The lines that go and come, marked with - and +. */
const char *edit_difference(struct pool *pool, const struct edit *edit);
/* Replaces the file in one step, keeping its mode and any link to it. */
int edit_apply(struct pool *pool, const struct edit *edit, struct error *error);

/* Where it does not know a file's layout, it fails with the lines to add in `ret_by_hand`. */
int plan_pam_setup(struct pool *pool, const struct pam_wishes *wishes, struct edits *edits,
                   const char **ret_by_hand, struct error *error);
int plan_pam_undo(struct pool *pool, const struct pam_directories *in, struct edits *edits,
                  struct error *error);
