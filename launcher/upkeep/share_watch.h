/*
 * Holds leases to their shares of a GPU's memory by the driver's figures, and keeps the caps up to
 * date. It runs only while there is a share or a cap.
 */
#pragma once

#include "launcher/state/all_records.h"

bool shares_need_watching(struct view *view, const struct all_records *records);

/* Looks once, by the answer in view->drivers. Returns whether a lease is over its share. */
bool shares_look(struct view *view, const struct all_records *records);

/* Keeps looking for about a minute, or until there is nothing to watch. */
void share_watch(struct view *view);
