/* What a submitted run inherits that only root can give: the `limits` of struct run. */
#pragma once

#include "launcher/state/runs.h"
#include "pam_gres/policy/account.h"

/*
 * Asks the kernel about the process, and the name service about its groups. Returns false if the
 * process is gone, or runs a setuid or setgid program, whose rights are not the user's.
 */
bool inherit_from(struct pool *pool, pid_t pid, const struct account *account, struct strv *limits);

/*
 * Takes out the groups that were deleted since, or that the user was removed from. It asks the name
 * service in a child, so hold no lock.
 */
int inherit_drop_lost_groups(struct view *view, struct run *run);

/*
 * The limits for a retry: the old ones, as far as the caller could set them now. Anyone who can
 * edit a script can retry it, so it gets no right that the caller lacks. Pure.
 */
struct strv inherit_again(struct pool *pool, const struct strv *old, const struct strv *callers);
