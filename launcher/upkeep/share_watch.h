/*
 * Holds leases to their shares of a GPU's memory by the driver's figures, and keeps the caps up to
 * date. It runs only while there is a share or a cap.
 */
#pragma once

#include "launcher/holders/share_use.h"

bool shares_need_watching(struct view *view, const struct all_records *records);

/* Warns each lease that is over its share, and on each GPU ends the one that has to go. */
void shares_enforce(struct view *view, const struct node_accounts *all);

/* For a worker of its own. It returns when there is nothing more to watch. */
void share_watch(struct view *view);
