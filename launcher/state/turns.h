/* Whose request is next. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/waiters.h"

/* Puts the waiters, which come by number, in the order in which Queue= serves them. */
void turns_order(const struct view *view, const struct all_records *records,
                 struct waiters *waiters);

/* Charges a lease that is over to its user, for Queue=fair. Hold LOCK_USER. */
void turns_charge(const struct view *view, const struct grant *lease);

/* Reads every ticket into the records, in that order and with its place. For reports. */
int tickets_load(const struct view *view, struct all_records *records, struct error *error);
