/*
 * What the policy last said about a user. It is kept on record, so that moving a fence and taking a
 * device back never wait for the name service.
 */
#pragma once

#include "launcher/allocate/memory_shares.h"
#include "launcher/state/view.h"
#include "pam_gres/confine/limits.h"

struct terms {
    const char *user; /* NULL if nothing is on record */
    bool local;       /* /etc/passwd has the account */
    bool exempt;
    bool needs_grant;            /* NoGrant=deny */
    int64_t grace;               /* KillGrace=, in seconds */
    const char *quota;           /* MaxGRES=, or NULL */
    int64_t max_time, idle_time; /* in seconds; 0 for none */
    int idle_load;
    bool has_times; /* the three above are on record */
    struct memory_terms memory;
};

extern const struct row_type terms_row;

struct terms terms_load(struct view *view, uid_t uid);
