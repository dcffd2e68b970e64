/* Has libpam itself say whether the site's own account rules refuse a user. */
#pragma once

#include "launcher/pamfiles/pam_files.h"

struct pam_refusal {
    const struct pam_step *step; /* NULL if no rule refuses */
    bool certain;                /* else a login from some host may still get in */
};

/* Runs only the modules that change nothing. `from` is NULL if the login's host is not known. */
struct pam_refusal pam_try_account(struct pool *pool, const struct pam_directories *in,
                                   const char *service, const char *user, const char *from);
