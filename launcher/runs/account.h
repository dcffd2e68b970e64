/* Whether an account may still have its submitted runs started. */
#pragma once

#include "launcher/db/run_lists.h"

/*
 * Returns -EIDRM if the account was deleted. Any other failure can pass, such as an expiry or a
 * directory that is down. It asks the name service in a child, so hold no lock.
 */
int run_account_check(struct view *view, const struct run_owner *owner);
