/* The edits of `gres setup` to the PAM files, all worked out before any is made. */
#pragma once

#include "launcher/admin/edit.h"
#include "launcher/pamfiles/pam_files.h"
#include "pam_gres/policy/account.h"

struct pam_wishes {
    const struct pam_directories *in;
    struct strv exempt_groups;
    int64_t first_ordinary_uid;
    bool audit;
};

/* Where it does not know a file's layout, it fails with the lines to add in `ret_by_hand`. */
int plan_pam_setup(struct pool *pool, const struct pam_wishes *wishes, struct edits *edits,
                   const char **ret_by_hand, struct error *error);
/* The same for one service, which need not be installed. */
int plan_pam_service(struct pool *pool, const struct pam_wishes *wishes, const char *service,
                     struct edits *edits, const char **ret_by_hand, struct error *error);
int plan_pam_undo(struct pool *pool, const struct pam_directories *in, struct edits *edits,
                  struct error *error);
