/* For the tests of the commands that report. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/util/findings.h"

/* "E:code@line W:code": the severity, code and line of each finding. */
const char *finding_codes(const struct findings *findings);

/* Gives the user a lease as gresd would, beside those in `records`. The pointer soon moves. */
struct grant *lease_for(struct all_records *records, const struct inventory *inventory,
                        const char *user, const char *id, const char *gres);
